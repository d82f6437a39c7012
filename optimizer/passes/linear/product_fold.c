#include "optimizer/passes/linear/product_fold.h"

#include "optimizer/ir/edit.h"
#include "optimizer/passes/linear/channel_fold.h"

static bool read_layer(const struct match *m, struct layer *layer)
{
    const struct node *product = match_node(m, "product");
    struct value *weight = node_input(product, 1);
    struct value *bias = match_value(m, "bias");
    int rank = product->outputs[0]->rank;
    *layer =
        (struct layer){weight, bias ? bias : node_input(product, 2), node_float(product, "beta", 1),
                       .rank = rank < 1 ? 1 : rank, .axis = -1};
    layer->bias_rank = layer->rank;
    const struct tensor *tensor = value_tensor(weight);
    if (!tensor || tensor->rank != 2 || tensor->count < 1 || !dtype_is_float(weight->dtype))
        return false;
    uint64_t rows = (uint64_t)tensor->dims[0];
    uint64_t columns = (uint64_t)tensor->dims[1];
    layer->layout = node_int(product, "transB", 0)
                        ? (struct channel_layout){rows, 1, rows, columns}
                        : (struct channel_layout){columns, rows, columns, 1};
    return layer->layout.channels <= MAX_CHANNELS;
}

/* Whether it is a constant that varies along the channels at most. */
static bool is_vector(const struct value *value, const struct layer *layer)
{
    int64_t count = value_count(value);
    return (value_tensor(value) || value_is_evaluated(value)) && value->rank <= layer->rank &&
           (count == 1 ||
            (count == (int64_t)layer->layout.channels && dim_is(value_dim(value, -1), count)));
}

bool product_fold_guard(const struct match *m, struct reason *why)
{
    const struct value *k = match_value(m, "k");
    const struct value *sum = match_value(m, "sum");
    struct layer layer;
    if (!read_layer(m, &layer) || (layer.bias && !is_vector(layer.bias, &layer)) ||
        !fold_is_near(m, sum ? sum : match_value(m, "product")))
        return false;
    if (!k)
        return match_value(m, "product")->rank == 2 && fold_check(m, &layer, why);
    /* Without a bias, what is added is the bias. */
    bool shifts = m->root->op == OP_ADD || m->root->op == OP_SUB;
    return (layer.bias || !shifts) && is_vector(k, &layer) && fold_check(m, &layer, why);
}

struct value *product_fold_rewrite(struct builder *b, const struct match *m)
{
    const struct node *product = match_node(m, "product");
    struct layer layer;
    read_layer(m, &layer);
    fold_build(b, m, &layer);
    bool is_gemm = product->op == OP_GEMM;
    if (is_gemm && !layer.bias && b->graph->model->opset < 11)
        layer.bias = build_scalar(b, layer.weight->dtype, 0);
    struct node *node =
        STAGE(b, product->op, node_input(product, 0), layer.weight, is_gemm ? layer.bias : NULL);
    stage_attrs_of(node, product);
    node_drop_attr(node, "beta");
    node->release = product->release;
    struct value *result = stage_finish(node);
    return layer.bias && !is_gemm ? BUILD(b, OP_ADD, result, layer.bias) : result;
}
