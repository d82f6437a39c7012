#include "optimizer/passes/rows/pack.h"

#include "optimizer/ir/edit.h"
#include "optimizer/passes/rows/keep.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/rebuild.h"

struct packer {
    const struct reach *reach;
    enum order order; /* Of the node at hand. */
    struct builder b;
    struct kept_rows kept;
    struct value **packed; /* By id. */
    size_t products;
};

/* These must outlive the commits in between, which remove what is unused so far. */
static void hold(const struct kept_rows *kept, bool is_held)
{
    const struct packing *a = &kept->by_order[ORDER_BATCH_FIRST];
    const struct packing *b = &kept->by_order[ORDER_LENGTH_FIRST];
    struct value *values[] = {a->there, a->back,    a->is_kept,     b->there,
                              b->back,  b->is_kept, kept->is_padded};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i]->pinned = is_held;
    for (size_t i = 0; i < COUNT_OF(values) && !is_held; i++)
        if (!values[i]->dead)
            value_release(values[i]);
}

static struct value *known_packed(const struct packer *p, const struct value *value)
{
    struct value *packed = value->id < p->reach->value_count ? p->packed[value->id] : NULL;
    return packed && !packed->dead ? packed : NULL;
}

static struct value *packed_form(struct packer *p, struct value *value)
{
    if (value->rank == 2 && !known_packed(p, value))
        return build_squeeze(&p->b, packed_form(p, joined_source(value)), INTS(0));
    if (!p->kept.is_padded) {
        p->kept = keep_build(&p->b, p->reach,
                             row_dequantizer(value) ? node_input(value->producer, 0) : value);
        hold(&p->kept, true);
    }
    struct value *packed = known_packed(p, value);
    const struct node *dequantizer = row_dequantizer(value);
    if (!packed && dequantizer && !row_dequantizer(node_input(dequantizer, 0)))
        packed = build_dequantized(&p->b, dequantizer, packed_form(p, node_input(dequantizer, 0)));
    else if (!packed)
        packed = BUILD(&p->b, OP_GATHER_ND, value, p->kept.by_order[p->order].there);
    if (value->id < p->reach->value_count)
        p->packed[value->id] = packed;
    return packed;
}

static struct value *unpacked_form(struct packer *p, struct value *packed, bool with_zeros)
{
    bool is_joined = packed->rank == 2;
    struct value *value = is_joined ? build_unsqueeze(&p->b, packed, INTS(0)) : packed;
    value = BUILD(&p->b, OP_GATHER_ND, value, p->kept.by_order[p->order].back);
    if (with_zeros && dtype_is_float(value->dtype))
        value = BUILD(&p->b, OP_MUL, value,
                      build_cast(&p->b, p->kept.by_order[p->order].is_kept, value->dtype));
    if (!is_joined)
        return value;
    struct node *flatten = STAGE(&p->b, OP_FLATTEN, value);
    stage_int(flatten, "axis", 2);
    return stage_finish(flatten);
}

static bool has_all_tokens(const struct packer *p, const struct value *value)
{
    return padding_has_tokens(p->reach->padding, value, p->order) && value->rank == 3;
}

/* Gemm needs its rows on one axis. Such a matrix is packed as [kept rows, width]. */
static unsigned row_axes(const struct node *node)
{
    return node->outputs[0]->rank == 2 ? 1 : ROW_AXES;
}

static bool has_rows(const struct node *node, size_t slot)
{
    return input_has_rows(node, slot, node->outputs[0], row_axes(node));
}

/* Rows are dropped by their place, which must be that of their token. */
static bool can_drop_rows(const struct packer *p, const struct value *value)
{
    return reach_of(p->reach, value)->is_free && reach_of(p->reach, value)->order == p->order;
}

static bool outputs_are_free(const struct packer *p, const struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++) {
        const struct value *output = node->outputs[i];
        if (output && (output->uses || !i) && !can_drop_rows(p, output))
            return false;
    }
    return true;
}

/* Packing pays for a product. Any other node only follows one. */
static bool is_worth_packing(const struct packer *p, const struct node *node)
{
    const struct value *result = node->outputs[0];
    bool is_matrix = result->rank == 2;
    if (!outputs_are_free(p, node) || !(is_matrix || has_all_tokens(p, result)) ||
        !node_takes_any_rows(node, result, row_axes(node)))
        return false;
    bool pays = is_weight_product(node);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const struct value *input = node_input(node, slot);
        if (!has_rows(node, slot))
            continue;
        if (is_matrix && !known_packed(p, input) && !has_all_tokens(p, joined_source(input)))
            return false;
        pays |= known_packed(p, input) && reach_of(p->reach, input)->view;
    }
    return pays;
}

/* The old value lives on, with its name and its facts, as the unpacked form of the new one. */
static void unpack_output(struct packer *p, struct value *old, struct value *packed)
{
    const struct rows *rows = reach_of(p->reach, old);
    struct value *stand_in = unpacked_form(p, packed, rows->reaches_cache && !rows->fears_zeros);
    old->producer = stand_in->producer;
    old->producer->outputs[0] = old;
    stand_in->producer = NULL;
    stand_in->dead = true;
    p->packed[old->id] = packed;
}

/* The node stays, with its name, and only its values are new. */
static void pack_node(struct packer *p, struct node *node)
{
    struct arena *scratch = node->graph->model->scratch;
    struct value **old = arena_copy(scratch, node->outputs, node->output_count, sizeof(void *));
    p->products += is_weight_product(node);
    /* From the last, as the first input tells what the others are. */
    for (size_t slot = node->input_count; slot--;) {
        struct value *input = node_input(node, slot);
        if (has_rows(node, slot)) {
            use_set(&node->inputs[slot], packed_form(p, input));
            value_release(input);
        }
    }
    for (size_t i = 0; i < node->output_count; i++)
        if (old[i])
            node_renew_output(node, i);
    node_infer(node);
    p->b.before = node->next;
    for (size_t i = 0; i < node->output_count; i++) {
        if (old[i] && old[i]->uses)
            unpack_output(p, old[i], node->outputs[i]);
        else if (old[i])
            old[i]->dead = true;
    }
}

/* A Reshape or a Transpose between two forms that are packed alike. */
static bool only_moves_packed_rows(const struct packer *p, const struct node *node)
{
    const struct value *input = node_input(node, 0);
    const struct value *result = node->outputs[0];
    return (op_has(node->op, TRAIT_RESHAPES) || node->op == OP_TRANSPOSE) &&
           known_packed(p, input) && reach_of(p->reach, input)->view && has_all_tokens(p, result) &&
           dim_equal(value_dim(result, 2), value_dim(input, -1)) && can_drop_rows(p, result) &&
           result->uses;
}

static void skip_move(struct packer *p, struct node *node)
{
    struct value *result = node->outputs[0];
    struct value *packed = known_packed(p, node_input(node, 0));
    packed = packed->rank == 2 ? build_unsqueeze(&p->b, packed, INTS(0)) : packed;
    node_renew_output(node, 0);
    unpack_output(p, result, packed);
    node_remove(node);
}

/* Its projections are products too. */
static bool is_worth_splitting(const struct packer *p, const struct node *node)
{
    return reach_of(p->reach, node->outputs[0])->is_from_hidden &&
           can_drop_rows(p, node->outputs[0]) && has_all_tokens(p, node_input(node, 0)) &&
           attention_can_split(p->reach->context, node);
}

static void split_attention(struct packer *p, struct node *node)
{
    struct value *rows = packed_form(p, node_input(node, 0));
    struct value *operands[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++)
        operands[i] = unpacked_form(p, build_projection(&p->b, node, rows, i), false);
    builder_replace(&p->b, node->outputs[0], build_split_attention(&p->b, node, operands));
    p->products += OPERAND_COUNT;
}

/* Flags of [batch, length], laid along two axes of a value of this rank. */
static struct value *lay_flags(struct builder *b, struct value *flags, const int *axes, int rank)
{
    int64_t others[MAX_RANK];
    size_t count = 0;
    for (int axis = 0; axis < rank; axis++)
        if (axis != axes[0] && axis != axes[1])
            others[count++] = axis;
    flags = axes[0] < axes[1] ? flags : build_transpose(b, flags, INTS(1, 0));
    return build_unsqueeze(b, flags, others, count);
}

/* What the caller has promised to ignore comes back as zeros. */
static void clear_padded_output(struct packer *p, struct use *use)
{
    struct value *output = use->value;
    const struct rows *rows = reach_of(p->reach, output);
    const int *axes = rows->token_axes;
    if (!rows->is_free || axes[0] < 0 || axes[1] < 0)
        return;
    struct builder *b = &p->b;
    b->before = NULL;
    b->origin = output->producer;
    struct shape dims = {2, {value_dim(output, axes[0]), value_dim(output, axes[1])}};
    struct value *grid =
        build_gather(b, BUILD(b, OP_SHAPE, output), 0, build_ints(b, INTS(axes[0], axes[1])));
    struct value *is_padded =
        build_cast(b, build_fitted(b, p->kept.is_padded, grid, dims), DTYPE_BOOL);
    struct value *cleared = BUILD(b, OP_WHERE, lay_flags(b, is_padded, axes, output->rank),
                                  build_scalar(b, output->dtype, 0), output);
    cleared->name = output->name;
    output->name = NULL;
    for (struct use *each = output->uses, *next; each; each = next) {
        next = each->next;
        if (!each->node)
            use_set(each, cleared);
    }
}

size_t rows_pack(const struct reach *reach)
{
    struct model *model = reach->context->model;
    struct graph *graph = model->graph;
    struct packer p = {reach, ORDER_NONE, builder_at(reach->context, graph->first),
                       .packed = NEW(model->scratch, struct value *, reach->value_count)};
    /* A removed node still knows its successor, and a new one has nothing to pack. */
    FOR_EACH_NODE (node, graph) {
        trap_poll(model->trap);
        p.order = reach_of(reach, node_output(node, 0))->order;
        if (node->dead || p.order == ORDER_NONE || !node_input(node, 0))
            continue;
        p.b.before = node;
        p.b.origin = node;
        if (is_worth_splitting(&p, node))
            split_attention(&p, node);
        else if (is_worth_packing(&p, node))
            pack_node(&p, node);
        else if (only_moves_packed_rows(&p, node))
            skip_move(&p, node);
        builder_commit(&p.b);
    }
    if (!p.kept.is_padded)
        return 0;
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        clear_padded_output(&p, &graph->outputs[i]);
    builder_commit(&p.b);
    hold(&p.kept, false);
    return p.products;
}
