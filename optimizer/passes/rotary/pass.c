/* The two ways to write a rotation: x * cos + turned(x) * sin, or each half on its own. */
#include "optimizer/rewrite/pass.h"
#include "optimizer/passes/rotary/rotary.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/shape/view.h"

#define MAX_STEPS 5

static bool joins_two_on_last_axis(const struct node *node)
{
    int rank = node ? node->outputs[0]->rank : 0;
    return rank > 1 && node->input_count == 2 &&
           axis_within(node_int(node, "axis", 0), rank) == rank - 1;
}

static struct value *negated(const struct value *value)
{
    if (value_made_by(value, OP_UNSQUEEZE) || value_made_by(value, OP_RESHAPE))
        value = node_input(value->producer, 0);
    const struct node *product = value_made_by(value, OP_MUL);
    double scalar = 0;
    for (size_t i = 0; product && i < 2; i++)
        if (value_scalar(node_input(product, i), &scalar) && scalar == -1)
            return node_input(product, 1 - i);
    return value_made_by(value, OP_NEG) ? node_input(value->producer, 0) : NULL;
}

/* Angles from another input may repeat x, if that has a length of 1 where they do not. */
static bool is_as_large(const struct value *x, const struct value *result)
{
    return has_like_shape(x, result) && dim_equal(value_dim(x, -1), value_dim(result, -1));
}

static bool check_tables(const struct rotation *r, struct reason *why)
{
    for (int i = 0; i < 2; i++) {
        const struct value *table = i ? r->sin : r->cos;
        if (!is_as_large(r->x, r->result) || table->rank < 1 || table->rank > r->x->rank)
            return decline(why, WHY_SHAPE, "the angles may broadcast %s to a larger shape",
                           value_label(r->x));
        if (!dim_is(value_dim(table, -1), r->size) || !pairs_are_equal(table, r->is_interleaved))
            return decline(why, WHY_CONSTANT,
                           "%s is not known to give both elements of a pair one angle",
                           value_label(table));
    }
    return true;
}

static bool read_turned(const struct match *m, struct rotation *r, struct reason *why)
{
    const struct value *turned = match_value(m, "turned");
    *r = (struct rotation){match_value(m, "x"), match_value(m, "cos"), match_value(m, "sin"),
                           .result = m->root->outputs[0]};
    r->is_interleaved = turned->producer && op_has(turned->producer->op, TRAIT_RESHAPES);
    const struct node *join =
        value_made_by(r->is_interleaved ? node_input(turned->producer, 0) : turned, OP_CONCAT);
    const struct value *second = joins_two_on_last_axis(join) ? negated(node_input(join, 0)) : NULL;
    if (!second || !value_same_shape(turned, r->x) ||
        !dim_constant(value_dim(r->x, -1), &r->size) ||
        !dim_is(value_dim(node_input(join, 0), -1), r->is_interleaved ? 1 : r->size / 2) ||
        !is_half_of(second, r->x, r->is_interleaved, 1) ||
        !is_half_of(node_input(join, 1), r->x, r->is_interleaved, 0))
        return false;
    return check_tables(r, why);
}

/* The value whose pairs have `first` and `second` as their elements, or NULL. */
static struct value *whole_of(const struct value *first, const struct value *second,
                              bool is_interleaved)
{
    const struct shape found = value_shape(first);
    const struct value *step = first;
    for (int i = 0; i < MAX_STEPS && step->producer && op_has(step->producer->op, TRAIT_VIEW);
         i++) {
        struct value *x = node_input(step->producer, 0);
        struct shape half = value_shape(x);
        if (half.rank == found.rank && half.rank > 0)
            half.dims[half.rank - 1] = dim_div_exact(half.dims[half.rank - 1], dim_of(2));
        if (shape_equal(&half, &found) && is_half_of(first, x, is_interleaved, 0) &&
            is_half_of(second, x, is_interleaved, 1))
            return x;
        step = x;
    }
    return NULL;
}

/* Whether `result` has the shape of `half`, and then one axis for the two elements of a pair. */
static bool is_stack_of(const struct value *result, const struct value *half)
{
    struct shape wanted = value_shape(half);
    struct shape found = value_shape(result);
    shape_append(&wanted, dim_of(2));
    return shape_equal(&found, &wanted);
}

static bool read_halves(const struct match *m, struct rotation *r, struct reason *why)
{
    const struct value *first = match_value(m, "first");
    const struct value *second = match_value(m, "second");
    const struct value *low = match_value(m, "low");
    *r = (struct rotation){NULL, match_value(m, "cos"), match_value(m, "sin"),
                           .result = m->root->outputs[0]};
    r->is_interleaved = node_input(m->root, 0) != low;
    if (!joins_two_on_last_axis(m->root) || (r->is_interleaved && !is_stack_of(r->result, low)))
        return false;
    r->x = whole_of(first, second, r->is_interleaved);
    if (!r->x || !dim_constant(value_dim(r->x, -1), &r->size) || !value_same_shape(first, second))
        return false;
    return (is_as_large(first, low) && value_same_shape(low, match_value(m, "high")) &&
            r->cos->rank > 0 && r->sin->rank > 0) ||
           decline(why, WHY_SHAPE, "the angles may broadcast %s to a larger shape",
                   value_label(r->x));
}

static bool read_rotation(const struct match *m, struct rotation *r, struct reason *why)
{
    if (!(match_value(m, "turned") ? read_turned : read_halves)(m, r, why))
        return false;
    rotation_take_rest(r);
    return rotation_check(m->context, r, why);
}

static bool guard(const struct match *m, struct reason *why)
{
    struct rotation rotation;
    return read_rotation(m, &rotation, why);
}

static struct value *rewrite(struct builder *b, const struct match *m)
{
    struct rotation rotation;
    struct reason unused;
    if (read_rotation(m, &rotation, &unused))
        rotation_build(b, &rotation);
    return NULL;
}

#define LOW "low=Sub(Mul(first, cos), Mul(second, sin))"
#define HIGH "high=Add(Mul(second, cos), Mul(first, sin))"

static const struct rule rules[] = {
    {"Add(Mul(x, cos), Mul(turned, sin))", .guard = guard, .rewrite = rewrite},
    {"Concat(" LOW ", " HIGH ")", .guard = guard, .rewrite = rewrite},
    {"Concat(Unsqueeze(" LOW "), Unsqueeze(" HIGH "))", .guard = guard, .rewrite = rewrite},
    {0},
};

const struct pass rotary_embedding_pass = {
    .info.name = "rotary_embedding",
    .info.is_tuned = true,
    .info.summary = "A rotation of pairs by cosines and sines becomes RotaryEmbedding.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .info.operators = "RotaryEmbedding com.microsoft.RotaryEmbedding",
    .stage = STAGE_ATTENTION,
    .rules = rules,
};
