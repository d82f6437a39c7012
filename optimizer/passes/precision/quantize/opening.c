/* A model that was optimized before has its projections inside ms.Attention. */
#include "optimizer/ir/edit.h"
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/rows/passage.h"
#include "optimizer/passes/rows/rebuild.h"

/* ONNX Runtime's optimizer gives each sequence's length in place of its mask. */
static struct value *build_key_mask(struct builder *b, struct value *x, struct value *lengths)
{
    struct value *one = build_scalar(b, DTYPE_I64, 1);
    struct value *keys = build_gather(b, BUILD(b, OP_SHAPE, x), 0, one);
    struct value *places = BUILD(b, OP_RANGE, build_scalar(b, DTYPE_I64, 0), keys, one);
    struct value *ends = build_unsqueeze(b, build_cast(b, lengths, DTYPE_I64), INTS(1));
    return build_cast(b, BUILD(b, OP_LESS, places, ends), DTYPE_I32);
}

void open_attention(struct context *context, struct node *node)
{
    struct builder b = builder_at(context, node);
    size_t slot = op_rows[node->op].key_mask_input;
    struct value *x = node_input(node, 0);
    struct value *mask = node_input(node, slot);
    if (mask && mask->rank == 1 && dim_named_alike(value_dim(mask, 0), value_dim(x, 0)))
        node_set_input(node, slot, build_key_mask(&b, x, mask));
    else if (mask && (mask->rank != 2 || dim_is(value_dim(mask, 1), 1)))
        return;
    struct value *operands[OPERAND_COUNT];
    for (int i = QUERY; i <= VALUE; i++)
        operands[i] = build_projection(&b, node, x, i);
    builder_replace(&b, node->outputs[0], build_split_attention(&b, node, operands));
    builder_commit(&b);
    context->model->changed = true;
}
