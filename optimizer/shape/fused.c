/* The fused operators that have a shape rule of their own. */
#include "optimizer/shape/families.h"

static struct shape with_last(struct shape shape, struct dim last)
{
    shape_erase(&shape, shape.rank - 1);
    shape_append(&shape, last);
    return shape;
}

static void skip_norm(const struct node *node)
{
    refine_output(node, 0, input_shape(node, 0));
    refine_output(node, 3, input_shape(node, 0));
}

static void skip_group_norm(const struct node *node)
{
    refine_output(node, 0, input_shape(node, 0));
    refine_output(node, 1, input_shape(node, 0));
}

static void bias_split_gelu(const struct node *node)
{
    struct dim half = dim_div_floor(value_dim(node_input(node, 0), -1), dim_of(2));
    struct shape shape = input_shape(node, 0);
    refine_output(node, 0, shape.rank == 3 ? with_last(shape, half) : shape_of_rank(3));
}

static void embed_norm(const struct node *node)
{
    const struct value *table = node_input(node, 2);
    struct shape shape = input_shape(node, 0);
    shape_append(&shape, value_dim(table, 1));
    value_refine(node->outputs[0], table ? table->dtype : DTYPE_UNKNOWN, shape);
    struct shape lengths = shape_of_rank(1);
    lengths.dims[0] = value_dim(node_input(node, 0), 0);
    value_refine(node_output(node, 1), DTYPE_I32, lengths);
    value_refine(node_output(node, 2), node->outputs[0]->dtype, shape);
}

static void packed_attention(const struct node *node)
{
    struct int_list sizes = node_int_list(node, "qkv_hidden_sizes", SIZE_MAX);
    struct dim third = dim_div_floor(value_dim(node_input(node, 1), 1), dim_of(3));
    refine_output(node, 0,
                  with_last(input_shape(node, 0), sizes.given ? int_list_at(&sizes, 2) : third));
    struct shape cache = input_shape(node, 4);
    if (!node_int(node, "past_present_share_buffer", 0))
        cache.dims[3] = dim_add(cache.dims[3], value_dim(node_input(node, 0), 1));
    refine_output(node, 1, cache.rank == 5 ? cache : shape_of_rank(5));
}

/* Keys or values as [batch, heads, length, size], whether they come so or with heads merged. */
static struct shape by_head(const struct value *value, int64_t heads)
{
    struct shape shape = value_shape(value);
    if (shape.rank == 3) {
        shape.dims[2] = dim_div_floor(shape.dims[2], dim_of(heads));
        shape_insert(&shape, 1, dim_of(heads));
    }
    return shape.rank == 4 ? shape : shape_of_rank(4);
}

static void present(const struct node *node, size_t index, int64_t heads, size_t past_input)
{
    struct shape shape = by_head(node_input(node, index), heads);
    const struct value *past = node_input(node, past_input);
    if (past)
        shape.dims[2] = dim_add(shape.dims[2], value_dim(past, 2));
    refine_output(node, index, shape);
}

static void multi_head_attention(const struct node *node)
{
    int64_t heads = node_int(node, "num_heads", 0);
    struct shape shape = shape_of_rank(3);
    shape.dims[0] = value_dim(node_input(node, 0), 0);
    shape.dims[1] = value_dim(node_input(node, 0), 1);
    shape.dims[2] = dim_mul(dim_of(heads), by_head(node_input(node, 2), heads).dims[3]);
    refine_output(node, 0, shape);
    /* With a past length, the cache is a buffer that is written in place. */
    for (size_t i = 1; i <= 2 && !node_input(node, 8); i++)
        present(node, i, heads, 5 + i);
}

static void group_query_attention(const struct node *node)
{
    struct shape shape = input_shape(node, 0);
    struct dim heads = dim_of(node_int(node, "num_heads", 0));
    struct dim key_heads = dim_of(node_int(node, "kv_num_heads", 0));
    struct dim packed_size = dim_div_floor(value_dim(node_input(node, 0), -1),
                                           dim_add(heads, dim_add(key_heads, key_heads)));
    refine_output(node, 0,
                  node_input(node, 1) ? shape : with_last(shape, dim_mul(heads, packed_size)));
    for (size_t i = 1; i <= 2; i++) {
        struct shape cache = by_head(node_input(node, i), node_int(node, "kv_num_heads", 0));
        cache.dims[2] = dim_unknown();
        if (node->input_count <= 12)
            refine_output(node, i, cache);
    }
}

/* From opset 25 on, a runtime may run the function body, whose products and sum broadcast. */
static struct shape broadcast_rows(const struct node *node, struct shape shape)
{
    const struct value *mask = node_input(node, 3);
    int length = shape.rank - 2;
    if (node->graph->model->opset < 25 || shape.rank < 3)
        return shape;
    for (size_t i = 1; i <= 2; i++)
        shape.dims[0] = dim_broadcast(shape.dims[0], value_dim(node_input(node, i), 0));
    if (mask && (mask->rank < 0 || mask->rank >= 4))
        shape.dims[0] = dim_broadcast(shape.dims[0], value_dim(mask, 0));
    if (mask && mask->rank != 1)
        shape.dims[length] = dim_broadcast(shape.dims[length], value_dim(mask, -2));
    return shape;
}

static void standard_attention(const struct node *node)
{
    int64_t key_heads = node_int(node, "kv_num_heads", 0);
    struct shape shape = input_shape(node, 0);
    struct dim size = by_head(node_input(node, 2), key_heads).dims[3];
    if (shape.rank == 3)
        size = dim_mul(size, dim_of(node_int(node, "q_num_heads", -1)));
    refine_output(node, 0, broadcast_rows(node, with_last(shape, size)));
    for (size_t i = 1; i <= 2 && node_input(node, 2)->dtype == node_input(node, 0)->dtype; i++)
        present(node, i, key_heads, 3 + i);
    struct shape scores = by_head(node_input(node, 0), node_int(node, "q_num_heads", 0));
    const struct value *past = node_input(node, 4);
    scores.dims[3] = dim_add(by_head(node_input(node, 1), key_heads).dims[2],
                             past ? value_dim(past, 2) : dim_of(0));
    refine_output(node, 3, broadcast_rows(node, scores));
}

bool infer_fused(const struct node *node)
{
    static void (*const rules[OP_COUNT])(const struct node *) = {
        [OP_MS_SKIP_NORM] = skip_norm,
        [OP_MS_SKIP_SIMPLIFIED_NORM] = skip_norm,
        [OP_MS_SKIP_GROUP_NORM] = skip_group_norm,
        [OP_MS_BIAS_SPLIT_GELU] = bias_split_gelu,
        [OP_MS_EMBED_NORM] = embed_norm,
        [OP_MS_ATTENTION] = packed_attention,
        [OP_MS_MULTI_HEAD_ATTENTION] = multi_head_attention,
        [OP_MS_GROUP_QUERY_ATTENTION] = group_query_attention,
        [OP_ATTENTION] = standard_attention,
    };
    if (rules[node->op])
        rules[node->op](node);
    return rules[node->op] != NULL;
}
