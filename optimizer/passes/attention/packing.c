/* Takes three constant projections of one input into the fused node, as one packed weight. */
#include "optimizer/io/elements.h"
#include "optimizer/passes/attention/plan.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/weights/rearrange.h"

#define MAX_WIDTH (1 << 16)

/* A weight is yet to be transposed, cut, joined and perhaps rounded. */
#define STEPS_LEFT 4

static bool is_readable(const struct value *value)
{
    struct tensor *tensor = value_tensor(value);
    return tensor && blob_depth(&tensor->data) + STEPS_LEFT <= RECIPE_MAX_DEPTH &&
           tensor_open(value->graph->model, tensor);
}

/* A weight that others read too, or that must stay as an input, would be stored twice. */
static bool read_weight(struct projection *p)
{
    const struct node *transpose = value_made_by(p->weight, OP_TRANSPOSE);
    int order[MAX_RANK] = {0};
    if (transpose && value_only_reader(p->weight) && transpose_permutation(transpose, order) == 2) {
        p->is_transposed ^= order[0] == 1;
        p->weight = node_input(transpose, 0);
    }
    if (p->weight->rank != 2 || p->weight->is_input || !value_only_reader(p->weight) ||
        !is_readable(p->weight))
        return false;
    p->width = p->weight->tensor->dims[p->is_transposed];
    p->columns = p->weight->tensor->dims[!p->is_transposed];
    return true;
}

/* A product over several axes is one of matrices, between Reshapes that only the Add reads. */
static const struct value *before_reshapes(const struct value *value)
{
    for (int i = 0; i < MAX_CHAIN && value->producer &&
                    op_has(value->producer->op, TRAIT_RESHAPES) && value_only_reader(value);
         i++)
        value = node_input(value->producer, 0);
    return value;
}

static bool spans_columns(const struct value *bias, const struct value *sum, struct dim columns)
{
    struct shape shape = value_shape(sum);
    for (int axes = 1; axes <= shape.rank; axes++)
        if (dim_equal(shape_product(&shape, shape.rank - axes, shape.rank), columns) &&
            spans_last_axes(bias, sum, axes))
            return true;
    return false;
}

bool projection_read(const struct value *result, struct projection *p)
{
    const struct node *add = value_made_by(result, OP_ADD);
    const struct value *biased = result;
    *p = (struct projection){0};
    if (add) {
        const struct node *left = before_reshapes(node_input(add, 0))->producer;
        p->bias = node_input(add, left && is_contraction(left));
        biased = node_other_input(add, p->bias);
        result = before_reshapes(biased);
    }
    const struct node *node = result->producer;
    if (!node || (add && !value_only_reader(result)) ||
        (node->op != OP_MAT_MUL && node->op != OP_GEMM))
        return false;
    if (node_int(node, "transA", 0) || node_float(node, "alpha", 1) != 1 ||
        (node_input(node, 2) && (add || node_float(node, "beta", 1) != 1)))
        return false;
    p->bias = add ? p->bias : node_input(node, 2);
    p->input = node_input(node, 0);
    p->weight = node_input(node, 1);
    p->is_transposed = node_int(node, "transB", 0);
    return p->input->rank >= 1 &&
           (!p->bias || spans_columns(p->bias, biased, value_dim(result, -1)));
}

/*
 * Splits the operand's view of the product: heads and their elements must pick columns, and batch
 * and length rows. `rows` becomes the view of the product's input that has those rows.
 */
static bool read_columns(struct view view, const struct plan *plan, struct projection *p,
                         struct view *rows)
{
    struct shape shape = view_shape(&view);
    shape = plan_shape(plan, shape.dims[shape.rank - 2], shape.dims[shape.rank - 1]);
    if (!view_reshape(&view, &shape) || !dim_constant(view.offset, &p->first) ||
        view.count == MAX_RANK)
        return false;
    p->head_stride = p->head_size = shape.dims[3].constant;
    *rows = (struct view){.rank = 3};
    for (int i = 0; i < view.count; i++) {
        struct factor factor = view.factors[i];
        if (factor.axis % 2 == 0) {
            factor.stride =
                dim_mul(dim_div_exact(factor.stride, dim_of(p->columns)), dim_of(p->width));
            factor.axis /= 2;
            rows->factors[rows->count++] = factor;
        } else if (!dim_equal(factor.size, shape.dims[factor.axis]) ||
                   !(factor.axis == 1 ? dim_constant(factor.stride, &p->head_stride)
                                      : dim_is(factor.stride, 1))) {
            return false;
        }
    }
    if (p->width > 1)
        rows->factors[rows->count++] = (struct factor){dim_of(p->width), dim_of(1), 2};
    if (p->first < 0 || p->first > p->columns || p->head_stride > p->columns)
        return false;
    if (p->head_stride == p->head_size)
        return p->first + plan->heads * p->head_size <= p->columns;
    return plan->heads * p->head_stride == p->columns && p->first + p->head_size <= p->head_stride;
}

static bool is_chain_node(const struct attention *a, const struct node *node)
{
    for (int operand = QUERY; operand <= VALUE; operand++) {
        const struct chain *chain = attention_chain(a, operand);
        for (int i = 0; i + 1 < chain->count; i++)
            if (chain->cuts[i].value->producer == node)
                return true;
    }
    return node == a->scoring || node == a->mixing;
}

/* A projection that anything else reads would be computed twice. */
static bool vanishes(const struct attention *a, const struct chain *chain)
{
    for (int i = 0; i < chain->count; i++) {
        const struct node *node = chain->cuts[i].value->producer;
        for (size_t at = 0; node && at < node->output_count; at++) {
            const struct value *value = node->outputs[at];
            if (value && (value->pinned || value->graph != a->softmax->graph))
                return false;
            for (const struct use *use = value ? value->uses : NULL; use; use = use->next)
                if (!use->node || !is_chain_node(a, use->node))
                    return false;
        }
    }
    return true;
}

/* A product keeps the rows of its input, so that can be expanded in its place. */
static bool expand_input(const struct site *site, struct plan *plan, struct shape *input)
{
    const struct attention *a = &site->a;
    const struct cut *query = &a->query.cuts[a->query.count - 1];
    for (int i = KEY; i <= VALUE; i++) {
        const struct chain *chain = attention_chain(a, i);
        if (!shape_equal(&chain->cuts[chain->count - 1].expansion, &query->expansion))
            return false;
    }
    plan->input_expansion = query->expansion;
    if (!query->expansion.rank)
        return true;
    /* The input gets the rows of the result, which may have more axes. */
    struct shape rows = value_shape(query->value);
    plan->input_shape = rows;
    plan->input_shape.dims[rows.rank - 1] = input->dims[input->rank - 1];
    if (!dim_is(rows.dims[rows.rank - 1], plan->projections[QUERY].columns) ||
        !sizes_can_reshape(&site->sizes, input, &plan->input_shape))
        return false;
    *input = query->shape;
    input->dims[rows.rank - 1] = plan->input_shape.dims[rows.rank - 1];
    return dim_is(query->expansion.dims[rows.rank - 1], 1);
}

bool plan_projections(const struct site *site, struct plan *plan)
{
    struct view rows[OPERAND_COUNT];
    for (int i = QUERY; i <= VALUE; i++) {
        const struct chain *chain = attention_chain(&site->a, i);
        const struct cut *base = &chain->cuts[chain->count - 1];
        struct projection *p = &plan->projections[i];
        if (p->width < 1 || p->width > MAX_WIDTH || p->columns < 1 || p->columns > 3 * MAX_WIDTH ||
            !read_columns(base->view, plan, p, &rows[i]) || !vanishes(&site->a, chain) ||
            p->input != plan->projections[QUERY].input ||
            p->width != plan->projections[QUERY].width || !view_equal(&rows[i], &rows[QUERY]))
            return false;
    }
    struct shape input = value_shape(plan->projections[QUERY].input);
    return expand_input(site, plan, &input) &&
           sizes_can_build(&site->sizes, &plan->input_expansion) &&
           relayout_plan(&input, &rows[QUERY], &site->sizes, &plan->input);
}

bool plan_packing(const struct site *site, struct plan *plan)
{
    for (int i = QUERY; i <= VALUE; i++) {
        const struct chain *chain = attention_chain(&site->a, i);
        struct projection *p = &plan->projections[i];
        if (!projection_read(chain->cuts[chain->count - 1].value, p) || !read_weight(p) ||
            p->weight->dtype != site->a.dtype || (p->bias && !is_readable(p->bias)))
            return false;
    }
    return plan_projections(site, plan) && plan_result(site, plan, 0, site->a.result.count);
}

struct value *build_packed_input(struct builder *b, struct site *site, const struct plan *plan,
                                 struct value *x)
{
    if (plan->input_expansion.rank)
        x = sizes_reshape(b, &site->sizes, x, &plan->input_shape);
    x = sizes_expand(b, &site->sizes, x, &plan->input_expansion);
    return relayout_build(b, &site->sizes, x, &plan->input);
}

struct blob projection_cut(struct arena *arena, struct blob matrix, int64_t rows, int64_t heads,
                           const struct projection *p, uint64_t column_size)
{
    bool is_interleaved = p->head_stride != p->head_size;
    return blob_cut_rows(arena, matrix, (uint64_t)(is_interleaved ? rows * heads : rows),
                         (uint64_t)p->first * column_size,
                         (uint64_t)(is_interleaved ? p->head_size : heads * p->head_size) *
                             column_size);
}

static struct blob columns_of(struct arena *arena, struct blob matrix, int64_t rows, int64_t heads,
                              const struct projection *p)
{
    return projection_cut(arena, matrix, rows, heads, p, dtype_bits(p->weight->dtype) / 8);
}

static int64_t packed_columns(const struct plan *plan)
{
    const struct projection *p = plan->projections;
    return plan->heads * (p[QUERY].head_size + p[KEY].head_size + p[VALUE].head_size);
}

/* Whether the three are one projection whose columns are in the wanted order already. */
static bool is_packed(const struct plan *plan)
{
    int64_t first = 0;
    for (const struct projection *p = plan->projections; p < plan->projections + OPERAND_COUNT;
         p++) {
        if (p->weight != plan->projections->weight || p->bias != plan->projections->bias ||
            p->first != first || p->head_stride != p->head_size)
            return false;
        first += plan->heads * p->head_size;
    }
    return first == plan->projections->columns;
}

static struct blob weight_matrix(struct arena *arena, const struct projection *p)
{
    struct blob stored = p->weight->tensor->data;
    return p->is_transposed ? blob_transpose(arena, stored, (uint64_t)p->columns,
                                             dtype_bits(p->weight->dtype) / 8)
                            : stored;
}

struct value *build_packed_weight(struct builder *b, const struct plan *plan)
{
    struct arena *arena = b->graph->model->arena;
    const struct projection *p = plan->projections;
    if (is_packed(plan) && !p->is_transposed)
        return p->weight;
    struct blob parts[OPERAND_COUNT];
    for (int i = QUERY; i <= VALUE; i++)
        parts[i] = columns_of(arena, weight_matrix(arena, &p[i]), p->width, plan->heads, &p[i]);
    struct blob packed = is_packed(plan)
                             ? weight_matrix(arena, p)
                             : blob_join_rows(arena, parts, OPERAND_COUNT, (uint64_t)p->width);
    return build_tensor(
        b, tensor_create(arena, p->weight->dtype, INTS(p->width, packed_columns(plan)), packed));
}

/* The CPU kernel crashes without a bias, so a missing one is written as zeros. */
struct value *build_packed_bias(struct builder *b, const struct plan *plan)
{
    struct arena *arena = b->graph->model->arena;
    const struct projection *p = plan->projections;
    if (is_packed(plan) && p->bias && dim_is(value_dim(p->bias, -1), p->columns))
        return build_last_axes(b, p->bias, 1);
    struct blob parts[OPERAND_COUNT];
    for (int i = QUERY; i <= VALUE; i++) {
        size_t size = (size_t)(plan->heads * p[i].head_size) * dtype_bits(p->weight->dtype) / 8;
        parts[i] = p[i].bias ? columns_of(arena, p[i].bias->tensor->data, 1, plan->heads, &p[i])
                             : blob_of_bytes(NEW(arena, uint8_t, size), size);
    }
    return build_tensor(b, tensor_create(arena, p->weight->dtype, INTS(packed_columns(plan)),
                                         blob_join_rows(arena, parts, OPERAND_COUNT, 1)));
}
