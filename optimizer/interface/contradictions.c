/* Nodes that must fail at the sizes of `shapes`. Only constants prove that, so none is a guess. */
#include <inttypes.h>

#include "optimizer/interface/interface.h"
#include "optimizer/shape/infer.h"

#define MAX_STEPS 16

static _Noreturn void refuse(const struct node *node, const char *what, int64_t one,
                             const char *between, int64_t other)
{
    trap_raise(node->graph->model->trap, STATUS_INVALID_OPTION,
               "the model cannot run at the sizes in \"shapes\": its %s node %.200s %s %" PRId64
               " %s %" PRId64,
               node->type, node_label(node), what, one, between, other);
}

static void require_equal(const struct node *node, const char *what, struct dim a,
                          const char *between, struct dim b)
{
    int64_t one = 0;
    int64_t other = 0;
    if (dim_constant(a, &one) && dim_constant(b, &other) && one != other)
        refuse(node, what, one, between, other);
}

static void require_broadcast(const struct node *node, struct dim a, struct dim b)
{
    if (!dim_is(a, 1) && !dim_is(b, 1))
        require_equal(node, "would broadcast a length of", a, "against one of", b);
}

static void check_broadcast(const struct node *node)
{
    for (int axis = -1; axis >= -MAX_RANK; axis--) {
        struct dim full = dim_of(1);
        for (size_t i = 0; i < node->input_count; i++) {
            struct dim dim = value_dim(node_input(node, i), axis);
            require_broadcast(node, full, dim);
            full = dim.terms || dim_is(dim, 1) ? full : dim;
        }
    }
}

static void check_expand(const struct node *node)
{
    struct int_list target = node_int_list(node, NULL, 1);
    for (size_t i = 1; i <= target.count; i++)
        require_broadcast(node, value_dim(node_input(node, 0), -(int64_t)i),
                          int_list_at(&target, target.count - i));
}

static void check_product(const struct node *node)
{
    const struct value *right = node_input(node, 1);
    bool is_turned = right->rank == 1 || node_int(node, "transB", 0);
    require_equal(node, "would multiply rows of length",
                  value_dim(node_input(node, 0), node_int(node, "transA", 0) ? -2 : -1),
                  "by columns of length", value_dim(right, is_turned ? -1 : -2));
    for (int axis = -3; axis >= -MAX_RANK; axis--)
        require_broadcast(node, value_dim(node_input(node, 0), axis), value_dim(right, axis));
}

static void check_reshape(const struct node *node)
{
    int64_t before = value_count(node_input(node, 0));
    int64_t after = value_count(node_output(node, 0));
    if (before > 0 && after >= 0 && before != after)
        refuse(node, "would put", before, "elements into a shape that holds", after);
}

/* ONNX Runtime ignores the other dims of an empty part. */
static void check_concat(const struct node *node)
{
    const struct value *first = NULL;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value *part = node_input(node, i);
        if (value_count(part) <= 0)
            continue;
        first = first ? first : part;
        int joined = axis_within(node_int(node, "axis", 0), part->rank);
        for (int axis = 0; axis < part->rank; axis++)
            if (axis != joined)
                require_equal(node, "would join a part of size", value_dim(first, axis),
                              "to one of size", value_dim(part, axis));
    }
}

static void check_convolution(const struct node *node)
{
    require_equal(node, "gets", value_dim(node_input(node, 0), 1), "channels, but its weight takes",
                  dim_mul(value_dim(node_input(node, 1), 1), dim_of(node_int(node, "group", 1))));
}

static bool largest_cell(const struct value *value, int64_t *largest)
{
    if (!dtype_is_integer(value->dtype) || !value_is_evaluated(value) || !value->cell_count)
        return false;
    *largest = INT64_MIN;
    for (int32_t i = 0; i < value->cell_count; i++) {
        int64_t cell = dim_resolve(value->cells[i].integer).constant;
        *largest = cell > *largest ? cell : *largest;
    }
    return true;
}

/* Positions are a Range, moved about and perhaps offset, and may be too many to evaluate. */
static bool largest_element(const struct value *value, int steps, int64_t *largest)
{
    const struct node *node = value->producer;
    if (largest_cell(value, largest))
        return true;
    if (!node || !steps || value->dtype != DTYPE_I64 || value_count(value) <= 0)
        return false;
    if (node->op == OP_RANGE)
        return dim_is(value_integer(node_input(node, 2)), 1) &&
               dim_constant(dim_sub(value_integer(node_input(node, 1)), dim_of(1)), largest);
    if (node->op == OP_ADD)
        return largest_element(node_input(node, 0), steps - 1, largest) &&
               dim_constant(dim_add(dim_of(*largest), value_integer(node_input(node, 1))), largest);
    bool keeps_all = op_has(node->op, TRAIT_RESHAPES | TRAIT_CASTS) || node->op == OP_EXPAND;
    return keeps_all && largest_element(node_input(node, 0), steps - 1, largest);
}

static void require_row(const struct node *node, int64_t index, struct dim table)
{
    int64_t rows = 0;
    if (dim_constant(table, &rows) && index >= rows)
        refuse(node, "would read position", index, "of a table whose length is", rows);
}

static void check_gather(const struct node *node)
{
    int64_t largest = 0;
    if (value_count(node_output(node, 0)) &&
        largest_element(node_input(node, 1), MAX_STEPS, &largest))
        require_row(node, largest, value_dim(node_input(node, 0), node_int(node, "axis", 0)));
}

/* Without positions of its own, it counts them from 0. */
static void check_embedding(const struct node *node)
{
    int64_t length = 0;
    if (!node_input(node, 8) && dim_constant(value_dim(node_input(node, 0), 1), &length))
        require_row(node, length - 1, value_dim(node_input(node, 3), 0));
}

static void check_node(const struct node *node)
{
    static void (*const checks[OP_COUNT])(const struct node *) = {
        [OP_WHERE] = check_broadcast, [OP_POW] = check_broadcast,
        [OP_EXPAND] = check_expand,   [OP_MAT_MUL] = check_product,
        [OP_GEMM] = check_product,    [OP_RESHAPE] = check_reshape,
        [OP_CONCAT] = check_concat,   [OP_CONV] = check_convolution,
        [OP_GATHER] = check_gather,   [OP_MS_EMBED_NORM] = check_embedding,
    };
    enum family family = op_rows[node->op].family;
    if (checks[node->op])
        checks[node->op](node);
    else if (family == FAMILY_BROADCAST || family == FAMILY_TEST)
        check_broadcast(node);
}

/* A subgraph may never run, so it proves nothing. */
void sizes_check(struct model *model, const struct options *options)
{
    if (!*options->shapes)
        return;
    model_infer(model);
    FOR_EACH_NODE (node, model->graph) {
        trap_poll(model->trap);
        if (node->needed)
            check_node(node);
    }
}
