/* Tells which elements of a tensor another one holds, by comparing views. */
#include "optimizer/passes/rotary/rotary.h"
#include "optimizer/shape/view.h"

#define MAX_STEPS 5

static bool view_from(const struct value *part, const struct value *x, int steps, struct view *view)
{
    struct shape shape = value_shape(x);
    if (part == x) {
        *view = view_of(&shape);
        return shape.rank > 0;
    }
    return steps && part->producer && op_has(part->producer->op, TRAIT_VIEW) &&
           view_from(node_input(part->producer, 0), x, steps - 1, view) && view_follow(view, part);
}

/* Whether `part` is x[..., first::step], with `count` elements on that axis. */
static bool is_strip_of(const struct value *part, const struct value *x, int64_t first,
                        int64_t step, int64_t count)
{
    struct view found;
    if (!view_from(part, x, MAX_STEPS, &found))
        return false;
    struct shape shape = value_shape(x);
    struct view wanted = view_of(&shape);
    shape.dims[shape.rank - 1] = dim_of(count);
    return view_narrow(&wanted, shape.rank - 1, dim_of(first), dim_of(count), step) &&
           view_reshape(&wanted, &shape) && view_reshape(&found, &shape) &&
           view_equal(&found, &wanted);
}

bool is_half_of(const struct value *part, const struct value *x, bool is_interleaved, int which)
{
    int64_t size = 0;
    if (!dim_constant(value_dim(x, -1), &size) || size < 2 || size % 2)
        return false;
    return is_strip_of(part, x, is_interleaved ? which : which * size / 2, is_interleaved ? 2 : 1,
                       size / 2);
}

void rotation_take_rest(struct rotation *r)
{
    const struct node *join = value_only_reader(r->result);
    const struct node *cut = r->x->producer;
    if (!join || join->op != OP_CONCAT || join->graph != r->result->graph ||
        join->input_count != 2 || !cut || !op_has(cut->op, TRAIT_VIEW) ||
        node_input(join, 0) != r->result ||
        axis_within(node_int(join, "axis", 0), r->result->rank) != r->result->rank - 1)
        return;
    struct value *whole = node_input(cut, 0);
    int64_t size = 0;
    if (value_same_shape(whole, join->outputs[0]) && dim_constant(value_dim(whole, -1), &size) &&
        size > r->size && size % 2 == 0 && is_strip_of(r->x, whole, 0, 1, r->size) &&
        is_strip_of(node_input(join, 1), whole, r->size, 1, size - r->size)) {
        r->x = whole;
        r->result = join->outputs[0];
    }
}
