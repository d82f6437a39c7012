/*
 * Two Slices, nested Concats, or two nodes that only change dims become one. shape_fold has the
 * pairs that one Reshape to constant dims can replace. What cannot be merged is no near miss.
 */
#include "optimizer/passes/simplify/sequence_part.h"
#include "optimizer/rewrite/pass.h"

/* Whether `node` is all that needs `value`, and reads it once. */
static bool is_private_to(const struct value *value, const struct node *node)
{
    return !value->pinned && value->graph == node->graph && value->uses->node == node &&
           !value->uses->next;
}

static bool is_chain(const struct match *m)
{
    return is_private_to(match_value(m, "inner"), m->root);
}

/* What a Slice takes of one axis. */
struct cut {
    int64_t start, end, step;
};

static bool is_whole(struct cut cut)
{
    return cut.start == 0 && cut.end >= LARGEST_DIM && cut.step == 1;
}

static bool read_cuts(const struct node *node, int rank, struct cut *cuts)
{
    struct int_list starts = node_int_list(node, "starts", 1);
    struct int_list ends = node_int_list(node, "ends", 2);
    struct int_list axes = node_int_list(node, "axes", 3);
    struct int_list steps = node_int_list(node, NULL, 4);
    unsigned bits = 0;
    if (!starts.known || (int64_t)starts.count > rank || ends.count != starts.count ||
        (axes.given && (axes.count != starts.count || !int_list_axes(&axes, rank, &bits))))
        return false;
    for (int axis = 0; axis < rank; axis++)
        cuts[axis] = (struct cut){0, INT64_MAX, 1};
    for (size_t i = 0; i < starts.count; i++) {
        int axis = (int)i;
        if (axes.given)
            axis = axis_within(dim_resolve(int_list_at(&axes, i)).constant, rank);
        struct cut *cut = &cuts[axis];
        if (!dim_constant(int_list_at(&starts, i), &cut->start) ||
            !dim_constant(int_list_at(&ends, i), &cut->end) ||
            (steps.given && !dim_constant(int_list_at(&steps, i), &cut->step)))
            return false;
    }
    return true;
}

static int64_t clamped(int64_t number, int64_t lowest, int64_t highest)
{
    return number < lowest ? lowest : number > highest ? highest : number;
}

/* The same forward cut, in numbers whose products fit, and from the front if the length is known.
 */
static struct cut normalized(struct cut cut, struct dim axis)
{
    int64_t length = 0;
    cut.start = clamped(cut.start, -LARGEST_DIM, LARGEST_DIM);
    cut.end = clamped(cut.end, -LARGEST_DIM, LARGEST_DIM);
    cut.step = clamped(cut.step, 1, LARGEST_DIM);
    if (dim_constant(axis, &length) && length >= 0 && length <= LARGEST_DIM) {
        cut.start = cut.start < 0 ? clamped(cut.start + length, 0, length) : cut.start;
        cut.end = cut.end < 0 ? clamped(cut.end + length, 0, length) : cut.end;
    }
    return cut;
}

/* Makes `cut` also do what `next` does after it. */
static bool compose(struct cut *cut, struct dim length, struct cut next, struct dim next_length)
{
    if (is_whole(*cut) || is_whole(next)) {
        *cut = is_whole(next) ? *cut : next;
        return true;
    }
    if (cut->step < 1 || next.step < 1)
        return false;
    struct cut a = normalized(*cut, length);
    struct cut b = normalized(next, next_length);
    if (a.start < 0 || b.start < 0)
        return false;
    if (b.end == LARGEST_DIM)
        cut->end = a.end;
    else if (a.end >= 0 && b.end >= 0)
        cut->end = clamped(a.start + b.end * a.step, 0, a.end);
    else if (b.end < 0 && a.step == 1 && (a.end < 0 || a.end == LARGEST_DIM))
        cut->end = b.end + (a.end < 0 ? a.end : 0);
    else
        return false;
    cut->start = clamped(a.start + b.start * a.step, 0, LARGEST_DIM);
    cut->step = clamped(a.step * b.step, 1, LARGEST_DIM);
    cut->end = cut->end == LARGEST_DIM ? INT64_MAX : cut->end;
    return true;
}

static bool merge_cuts(const struct match *m, struct cut *cuts)
{
    const struct value *x = match_value(m, "x");
    const struct value *inner = match_value(m, "inner");
    struct cut next[MAX_RANK];
    if (!read_cuts(inner->producer, x->rank, cuts) || !read_cuts(m->root, x->rank, next))
        return false;
    for (int axis = 0; axis < x->rank; axis++)
        if (!compose(&cuts[axis], value_dim(x, axis), next[axis], value_dim(inner, axis)))
            return false;
    return true;
}

static bool slice_guard(const struct match *m, struct reason *why)
{
    (void)why;
    struct cut cuts[MAX_RANK];
    return is_chain(m) && merge_cuts(m, cuts);
}

static struct value *slice_rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    struct cut cuts[MAX_RANK] = {0};
    enum { STARTS, ENDS, AXES, STEPS, LISTS };
    int64_t lists[LISTS][MAX_RANK];
    size_t count = 0;
    bool has_steps = false;
    merge_cuts(m, cuts);
    for (int axis = 0; axis < x->rank; axis++) {
        if (is_whole(cuts[axis]))
            continue;
        lists[STARTS][count] = cuts[axis].start;
        lists[ENDS][count] = cuts[axis].end;
        lists[AXES][count] = axis;
        lists[STEPS][count++] = cuts[axis].step;
        has_steps |= cuts[axis].step != 1;
    }
    if (!count)
        return x;
    if (b->graph->model->opset < 10) {
        struct node *node = STAGE(b, OP_SLICE, x);
        stage_ints(node, "starts", lists[STARTS], count);
        stage_ints(node, "ends", lists[ENDS], count);
        stage_ints(node, "axes", lists[AXES], count);
        return stage_finish(node);
    }
    struct value *inputs[1 + LISTS] = {x};
    for (int i = 0; i < (has_steps ? LISTS : STEPS); i++)
        inputs[1 + i] = build_ints(b, lists[i], count);
    return stage_finish(stage_node(b, OP_SLICE, inputs, COUNT_OF(inputs)));
}

static int64_t concat_axis(const struct node *node)
{
    int64_t axis = node_int(node, "axis", 1);
    int rank = node->outputs[0]->rank;
    return axis < 0 && rank > 0 ? axis + rank : axis;
}

/* Whether the value is a Concat whose parts can go straight into the Concat that reads it. */
static bool is_nested(const struct value *value)
{
    const struct node *outer = value && value->uses ? value->uses->node : NULL;
    return outer && outer->op == OP_CONCAT && value_made_by(value, OP_CONCAT) &&
           is_private_to(value, outer) && concat_axis(value->producer) == concat_axis(outer);
}

/* A tree is merged once, from its root: merging at each level would take quadratic room. */
static bool concat_guard(const struct match *m, struct reason *why)
{
    (void)why;
    bool has_nested = false;
    for (size_t i = 0; i < m->root->input_count; i++)
        has_nested |= is_nested(node_input(m->root, i));
    return has_nested && !is_nested(m->root->outputs[0]);
}

static struct value *concat_rewrite(struct builder *b, const struct match *m)
{
    struct arena *arena = b->graph->model->arena;
    LIST(struct value *) pending = {0};
    LIST(struct value *) parts = {0};
    for (size_t i = m->root->input_count; i--;)
        *LIST_PUSH(arena, &pending) = node_input(m->root, i);
    while (pending.count) {
        struct value *part = pending.items[--pending.count];
        if (!is_nested(part)) {
            *LIST_PUSH(arena, &parts) = part;
            continue;
        }
        for (size_t i = part->producer->input_count; i--;)
            *LIST_PUSH(arena, &pending) = node_input(part->producer, i);
    }
    return build_concat(b, node_int(m->root, "axis", 1), parts.items, parts.count);
}

/* A Reshape does not care about its input's dims, unless a 0 in its target copies one. */
static bool reshape_guard(const struct match *m, struct reason *why)
{
    (void)why;
    if (!is_chain(m) || !node_input(m->root, 1))
        return false;
    if (node_int(m->root, "allowzero", 0))
        return true;
    struct int_list target = node_int_list(m->root, NULL, 1);
    for (size_t i = 0; target.known && i < target.count; i++)
        if (!dim_at_least(int_list_at(&target, i), 1) && !dim_is(int_list_at(&target, i), -1))
            return false;
    return target.known;
}

static struct value *reshape_rewrite(struct builder *b, const struct match *m)
{
    struct node *node = STAGE(b, OP_RESHAPE, match_value(m, "x"), node_input(m->root, 1));
    stage_attrs_of(node, m->root);
    return stage_finish(node);
}

/* Lists the axes of length 1 that one end of the chain has beyond the other. -1 if that is not all.
 */
static int extra_axes(const struct match *m, int64_t *axes)
{
    const struct value *x = match_value(m, "x");
    const struct value *y = m->root->outputs[0];
    const struct value *longer = x->rank > y->rank ? x : y;
    const struct value *shorter = longer == x ? y : x;
    int count = 0;
    int paired = 0;
    for (int axis = 0; axis < longer->rank; axis++) {
        struct dim dim = value_dim(longer, axis);
        if (paired < shorter->rank && dim_equal(dim, value_dim(shorter, paired)))
            paired++;
        else if (dim_is(dim, 1))
            axes[count++] = axis;
        else
            return -1;
    }
    return paired == shorter->rank ? count : -1;
}

static bool squeeze_guard(const struct match *m, struct reason *why)
{
    (void)why;
    int64_t axes[MAX_RANK];
    return is_chain(m) && extra_axes(m, axes) >= 0;
}

static struct value *squeeze_rewrite(struct builder *b, const struct match *m)
{
    struct value *x = match_value(m, "x");
    int64_t axes[MAX_RANK];
    size_t count = (size_t)extra_axes(m, axes);
    return (x->rank > m->root->outputs[0]->rank ? build_squeeze : build_unsqueeze)(b, x, axes,
                                                                                   count);
}

#define RESHAPES "Reshape|Flatten|Squeeze|Unsqueeze"

static const struct rule rules[] = {
    {"Slice(inner=Slice(x))", .waits = true, .guard = slice_guard, .rewrite = slice_rewrite},
    {"Concat()", .waits = true, .guard = concat_guard, .rewrite = concat_rewrite},
    {"Reshape(inner=" RESHAPES "(x))", .waits = true, .guard = reshape_guard,
     .rewrite = reshape_rewrite},
    {RESHAPES "(inner=" RESHAPES "(x))", .waits = true, .guard = squeeze_guard,
     .rewrite = squeeze_rewrite},
    {SEQUENCE_PART_PATTERN, .guard = sequence_part_guard, .rewrite = sequence_part_rewrite},
    {0},
};

const struct pass merge_chains_pass = {
    .info.name = "merge_chains",
    .info.summary = "Merges a chain of Slice, Concat, Reshape, Squeeze or Unsqueeze into one node.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_SIMPLIFY,
    .rules = rules,
};
