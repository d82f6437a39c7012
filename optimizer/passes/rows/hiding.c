/* Proves that a reader of rows takes no notice of padded ones: an attention, or a pooling. */
#include <math.h>
#include <string.h>

#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/reach.h"

/* A key whose bias is this far below another's gets no weight. A fill of -10000 is enough. */
#define HIDING_GAP 9000

/* Activations are far smaller, so a row that gets this added cannot be a maximum. */
#define SINKING_TERM (-1e8)

#define LOWEST_SEEN (-1e30)
#define MAX_GROUPS 64

struct scoring {
    const struct padding *padding;
    const struct node *node;
    const struct view *keys;
    int64_t groups; /* See query_groups(). */
};

static struct token real(const struct padding *p)
{
    return (struct token){.kind = TOKEN_REAL, .place = p->token};
}

static struct token padded(const struct padding *p)
{
    return (struct token){.kind = TOKEN_PADDED, .place = p->token};
}

static struct element probe_own(const struct padding *p, struct token token,
                                const struct value *value, struct shape index)
{
    for (int axis = 0; axis < index.rank; axis++)
        if (dim_is(value_dim(value, axis), 1))
            index.dims[axis] = dim_of(0);
    return padding_probe(p, token, value, value, &index);
}

/* What is added for a mask that keeps a key where it is above 0. */
static struct element mask_term(struct element mask, double filter)
{
    return element_between(mask.lowest > 0 ? 0 : fmin(filter, 0),
                           mask.highest <= 0 ? filter : fmax(filter, 0));
}

/* What the attention adds to the score of a token's key, for a query at that index or at any. */
static struct element key_bias(const struct scoring *s, struct token token, struct dim query)
{
    const struct op_row *row = &op_rows[s->node->op];
    const struct value *mask =
        row->key_mask_input ? node_input(s->node, row->key_mask_input) : NULL;
    const struct value *bias = node_input(s->node, row->bias_input);
    const struct value *past = node_input(s->node, row->past_input);
    struct shape at = padding_index(s->padding, s->keys, token.place);
    struct dim key = dim_add(at.dims[at.rank - 2], past ? value_dim(past, 2) : dim_of(0));
    struct element sum = element_of_real(0);
    if (mask)
        sum = mask_term(probe_own(s->padding, token, mask, (struct shape){2, {at.dims[0], key}}),
                        node_float(s->node, "mask_filter_value", DEFAULT_FILTER));
    if (!bias)
        return sum;
    struct shape index = {4, {at.dims[0], dim_unknown(), query, key}};
    struct element term = probe_own(s->padding, token, bias, index);
    term = bias->dtype == DTYPE_BOOL ? mask_term(term, -INFINITY) : term;
    return element_between(sum.lowest + term.lowest, sum.highest + term.highest);
}

/* Or has a window, which like that hides some keys and never a query's own. */
static bool is_causal(const struct node *node)
{
    return node_int(node, "unidirectional", 0) || node_int(node, "is_causal", 0) ||
           node_int(node, "left_window_size", -1) >= 0 ||
           node_int(node, "right_window_size", -1) >= 0;
}

static bool has_plain_masks(const struct node *node)
{
    const struct op_row *row = &op_rows[node->op];
    const struct value *mask = row->key_mask_input ? node_input(node, row->key_mask_input) : NULL;
    const struct value *bias = node_input(node, row->bias_input);
    return (mask || bias) && (!mask || mask->rank == 2) && (!bias || bias->rank == 4) &&
           node_float(node, "softcap", 0) == 0;
}

/* The queries may repeat the tokens, once for each head of a group. 0 for any other layout. */
static int64_t query_groups(const struct padding *p, const struct view *queries)
{
    struct shape at = padding_index(p, queries, p->token);
    int64_t groups = 1;
    bool has_tokens = false;
    for (const struct factor *f = queries->factors; f < queries->factors + queries->count; f++) {
        if (f->axis != queries->rank - 2)
            continue;
        if (has_tokens || !(dim_is(f->stride, 1) || (dim_is(f->stride, 0) && groups == 1 &&
                                                     dim_constant(f->size, &groups))))
            return 0;
        has_tokens = dim_is(f->stride, 1) && dim_equal(f->size, p->lengths[FIT_LENGTH]);
    }
    return has_tokens && groups <= MAX_GROUPS && dim_is(queries->offset, 0) &&
                   dim_equal(at.dims[0], p->sequence)
               ? groups
               : 0;
}

static struct dim query_at(const struct padding *p, int64_t group, struct dim token)
{
    return dim_add(dim_mul(dim_of(group), p->lengths[FIT_LENGTH]), token);
}

/* The causal flag never hides a query's own key, where there is one key for each query. */
static bool sees_own_key(const struct scoring *s, double least)
{
    const struct padding *p = s->padding;
    if (!s->groups || (is_causal(s->node) && (s->groups > 1 || !dim_is(s->keys->offset, 0))))
        return false;
    for (int64_t group = 0; group < s->groups; group++)
        if (key_bias(s, real(p), query_at(p, group, p->token)).lowest < least)
            return false;
    return true;
}

/*
 * The highest bias of a padded key. A causal mask may be mixed into it so that the proof needs
 * cases: by which side of the key the query is on or, if that is not known, by the key's place.
 */
static double padded_key_bias(const struct scoring *s)
{
    const struct padding *p = s->padding;
    double highest = key_bias(s, padded(p), dim_unknown()).highest;
    if (highest <= -HIDING_GAP)
        return highest;
    struct token first = {.kind = TOKEN_PADDED, .place = dim_of(0)};
    struct token other = {TOKEN_PADDED, p->token, .has_earlier = true};
    if (!s->groups)
        return fmax(key_bias(s, first, dim_unknown()).highest,
                    key_bias(s, other, dim_unknown()).highest);
    highest = -INFINITY;
    for (int64_t group = 0; group < s->groups && highest <= -HIDING_GAP; group++) {
        highest = fmax(highest, key_bias(s, padded(p), query_at(p, group, p->later)).highest);
        highest = fmax(highest, key_bias(s, other, query_at(p, group, p->earlier)).highest);
    }
    return highest <= -HIDING_GAP ? highest : INFINITY;
}

/* Whether the keys include each new token, so that a real one is among them. */
static bool has_every_token(const struct padding *p, const struct view *keys)
{
    struct shape shape = view_shape(keys);
    return dim_at_most(keys->offset, dim_of(0)) &&
           dim_equal(dim_add(shape.dims[keys->rank - 2], keys->offset), p->lengths[FIT_LENGTH]);
}

/* A padded key is hidden only from a query that sees another key. */
bool attention_hides_padding(const struct padding *p, const struct node *node,
                             const struct view *queries, const struct view *keys, unsigned *doubts)
{
    struct scoring s = {p, node, keys, queries ? query_groups(p, queries) : 0};
    if ((keys->rank != 3 && keys->rank != 4) || !has_plain_masks(node) || !has_every_token(p, keys))
        return false;
    double hidden = padded_key_bias(&s);
    if (hidden > -HIDING_GAP)
        return false;
    double least = fmax(fmax(hidden + HIDING_GAP, hidden / 2), LOWEST_SEEN);
    if (!is_causal(node) && key_bias(&s, real(p), dim_unknown()).lowest >= least)
        return true;
    if (sees_own_key(&s, least)) {
        *doubts |= DOUBT_SELECTED;
        return true;
    }
    struct token first = {.kind = TOKEN_REAL, .place = dim_of(0)};
    if (queries || is_causal(node) || key_bias(&s, first, dim_unknown()).lowest < least)
        return false;
    *doubts |= DOUBT_FIRST;
    return true;
}

/* The element of an elementwise node's `other` input that meets a token's row of `view`. */
static struct element beside(const struct padding *p, const struct node *node, size_t other,
                             struct view view, struct token token)
{
    struct shape shape = value_shape(node->outputs[0]);
    if (!view_broadcast(&view, &shape))
        return element_unknown();
    struct shape index = padding_index(p, &view, p->token);
    return padding_probe(p, token, node_input(node, other), node->outputs[0], &index);
}

static bool is_zero(struct element element)
{
    return element.lowest == 0 && element.highest == 0;
}

/* max(x + term) over all tokens, where the term is 0 at real ones and sinks the others. */
static bool is_sunk_below_maximum(const struct reach *reach, const struct node *node, size_t slot)
{
    const struct node *maximum = value_only_reader(node->outputs[0]);
    const struct rows *rows = reach_of(reach, node_input(node, slot));
    const struct padding *p = reach->padding;
    const struct view *view = rows->view;
    unsigned axes = 0;
    if (!maximum || maximum->op != OP_REDUCE_MAX || node->outputs[0]->pinned ||
        (node->op == OP_SUB && slot) || rows->token_axes[1] < 0 ||
        node->outputs[0]->rank != view->rank || !reduce_axes(maximum, &axes) ||
        !(axes >> rows->token_axes[1] & 1))
        return false;
    struct element term = beside(p, node, !slot, *view, padded(p));
    return (node->op == OP_SUB ? -term.lowest : term.highest) <= SINKING_TERM &&
           is_zero(beside(p, node, !slot, *view, real(p)));
}

/* A product that sums over the tokens, with a weight of 0 for padded ones. */
static bool is_weighed_with_zero(const struct padding *p, const struct node *node, size_t slot,
                                 const struct view *view)
{
    const struct value *weights = node_input(node, !slot);
    if (view->rank != 3 || weights->rank != 3 ||
        !dim_equal(value_dim(weights, 0), value_dim(node_input(node, slot), 0)))
        return false;
    struct shape at = padding_index(p, view, p->token);
    struct shape index = {3, {at.dims[0], dim_unknown(), dim_unknown()}};
    index.dims[slot ? 2 : 1] = at.dims[slot ? 1 : 2];
    return is_zero(probe_own(p, padded(p), weights, index));
}

/* x[condition] = fill, as torch.export spells it: a scatter to the places that NonZero lists. */
static bool is_overwritten(const struct padding *p, const struct node *node,
                           const struct view *view)
{
    const struct node *transpose = value_made_by(node_input(node, 1), OP_TRANSPOSE);
    const struct node *list =
        transpose ? value_made_by(node_input(transpose, 0), OP_NON_ZERO) : NULL;
    int order[MAX_RANK];
    if (!list || transpose_permutation(transpose, order) != 2 || order[0] != 1 ||
        strcmp(node_text(node, "reduction", "none"), "none") != 0 ||
        !value_same_shape(node_input(list, 0), node_input(node, 0)))
        return false;
    return probe_own(p, padded(p), node_input(list, 0), padding_index(p, view, p->token)).lowest >
           0;
}

bool use_ignores_padding(const struct reach *reach, const struct node *node, size_t slot)
{
    const struct padding *p = reach->padding;
    const struct view *view = reach_of(reach, node_input(node, slot))->view;
    if (op_has(node->op, TRAIT_MEASURES))
        return true;
    const struct value *other = node_input(node, node->op == OP_WHERE ? 0 : !slot);
    if (!other || other->tensor || reach_of(reach, other)->view || !node_output(node, 0))
        return false;
    switch (node->op) {
    case OP_MUL:
        return is_zero(beside(p, node, !slot, *view, padded(p)));
    case OP_WHERE: {
        struct element condition = beside(p, node, 0, *view, padded(p));
        return slot == 1 ? condition.highest == 0 : condition.lowest == 1;
    }
    case OP_ADD:
    case OP_SUB:
        return is_sunk_below_maximum(reach, node, slot);
    case OP_SCATTER_ND:
        return !slot && is_overwritten(p, node, view);
    case OP_MAT_MUL:
        return is_weighed_with_zero(p, node, slot, view);
    default:
        return false;
    }
}
