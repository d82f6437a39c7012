/*
 * Replaces what depends on constants alone by a constant. Inference has computed the elements, and
 * knows nothing of random operators or of Q and DQ, so those stay.
 */
#include "optimizer/io/elements.h"
#include "optimizer/ir/edit.h"
#include "optimizer/passes/simplify/folding.h"
#include "optimizer/rewrite/pass.h"

static void constant_to_initializer(struct context *context, struct node *node)
{
    struct value *value = node->outputs[0];
    struct tensor *tensor = value->tensor;
    if (context->model->ir_version < 4 || value_is_output(value) || !tensor ||
        (tensor->storage != STORAGE_RAW && tensor->count > MAX_CELLS) ||
        !tensor_open(context->model, tensor))
        return;
    /* The old tensor may have a name of its own, which would be written beside the new one. */
    value->tensor = tensor_create(context->model->arena, tensor->dtype, tensor->dims, tensor->rank,
                                  tensor->data);
    node_unlist(node);
    node->dead = true;
    value->producer = NULL;
    *LIST_PUSH(context->model->arena, &node->graph->initializers) = value;
    context->rewrites++;
}

/* A weight of any size takes new dims without being read. A shared one would be stored twice. */
static bool fold_reshaped_weight(struct context *context, struct node *node)
{
    struct value *input = node_input(node, 0);
    struct tensor *tensor = value_tensor(input);
    struct shape shape = value_shape(node->outputs[0]);
    int64_t dims[MAX_RANK];
    if (!op_has(node->op, TRAIT_RESHAPES) || !tensor || input->is_input ||
        value_only_reader(input) != node || !shape_constants(&shape, dims) ||
        dims_product(dims, (size_t)shape.rank) != tensor->count ||
        !tensor_open(context->model, tensor))
        return false;
    struct builder b = builder_at(context, node);
    tensor =
        tensor_create(context->model->arena, tensor->dtype, dims, (size_t)shape.rank, tensor->data);
    builder_rewrite(&b, node->outputs[0], build_tensor_in(&b, input->graph, tensor));
    return true;
}

static bool is_all(const struct value *value, double wanted)
{
    double scalar = 0;
    return value_scalar(value, &scalar) && scalar == wanted;
}

/* The input that the node hands on unchanged, as in x * 1. */
static struct value *unchanged_input(const struct node *node)
{
    enum op op = node->op;
    if (op == OP_WHERE)
        return is_all(node_input(node, 0), 1)   ? node_input(node, 1)
               : is_all(node_input(node, 0), 0) ? node_input(node, 2)
                                                : NULL;
    bool commutes = op == OP_ADD || op == OP_OR || op == OP_MUL || op == OP_AND;
    double neutral = op == OP_ADD || op == OP_OR || op == OP_SUB ? 0 : 1;
    if ((commutes || op == OP_SUB || op == OP_DIV || op == OP_POW) &&
        is_all(node_input(node, 1), neutral))
        return node_input(node, 0);
    return commutes && is_all(node_input(node, 0), neutral) ? node_input(node, 1) : NULL;
}

static void fold(struct context *context, struct node *node, void *data)
{
    (void)data;
    if (node->op == OP_CONSTANT) {
        constant_to_initializer(context, node);
        return;
    }
    if (node->op == OP_UNKNOWN || (inputs_are_constant(node) && fold_evaluated(context, node)) ||
        fold_reshaped_weight(context, node))
        return;
    struct value *input = unchanged_input(node);
    if (input && value_same_shape(input, node->outputs[0])) {
        struct builder b = builder_at(context, node);
        builder_rewrite(&b, node->outputs[0], input);
    }
}

static void run(struct context *context)
{
    context_visit(context, fold, NULL);
}

const struct pass constant_fold_pass = {
    .info.name = "constant_fold",
    .info.summary = "Computes what depends on constants alone, but never expands a small one.",
    .info.usable_on = ON_ALL,
    .info.default_on = ON_ALL,
    .stage = STAGE_SIMPLIFY,
    .run = run,
};
