/* int4_weights and int8_weights: ms.MatMulNBits, or a DequantizeLinear in blocks and a MatMul. */
#include <math.h>

#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/weights/blocks.h"
#include "optimizer/weights/formats.h"
#include "optimizer/weights/rearrange.h"

/* The runtime then rounds each block of the input to int8, and multiplies in integers. */
#define INTEGER_ACCURACY 4

/* An older file may not hold int4. Each release that has the operators for it loads this one. */
#define INT4_IR_VERSION 10

static unsigned bits_of(enum precision precision)
{
    return precision == PRECISION_INT4_BLOCKS ? 4 : 8;
}

static size_t block_of(enum precision precision)
{
    return precision == PRECISION_INT4_BLOCKS ? 32 : 64;
}

static bool is_standard(const struct context *context)
{
    return !target_has(context, OP_MS_MAT_MUL_N_BITS);
}

static struct blocks describe(const struct quantizer *q, const struct weight *weight,
                              enum precision precision)
{
    const struct group *group = group_of(weight);
    const struct matrix *m = &weight->survey.matrix;
    const float *factors =
        weight->output_factors ? weight->output_factors : inverses_of(q->arena, NULL, m->outputs);
    struct blocking blocking = {.matrix = *m,
                                .output_factors = factors,
                                .importance = group->importance,
                                .bits = bits_of(precision),
                                .block = block_of(precision),
                                .is_signed = is_standard(q->context)};
    for (uint64_t i = 0; i < m->outputs; i++)
        blocking.peak = fmaxf(blocking.peak, weight->survey.peaks[i] * factors[i]);
    if (precision == PRECISION_INT4_BLOCKS)
        blocking.carry = group->carry;
    return blocks_describe(q->arena, &blocking);
}

/* [outputs, blocks, bytes], and the scales in one row. */
static struct codes build_packed(struct builder *b, const struct weight *weight,
                                 struct blocks blocks, enum dtype dtype)
{
    struct graph *home = weight->source->graph;
    int64_t outputs = (int64_t)weight->survey.matrix.outputs;
    int64_t count = (int64_t)blocks.count;
    struct tensor *values = tensor_create(
        home->model->arena, DTYPE_U8,
        INTS(outputs, count, (int64_t)blocks.codes.size / outputs / count), blocks.codes);
    return (struct codes){build_tensor_in(b, home, values),
                          build_floats(b, home, dtype, blocks.scales, INTS(outputs * count))};
}

/* [inputs, outputs] and [blocks, outputs], which is the layout that runtimes look for. */
static struct codes build_standard(struct builder *b, const struct weight *weight,
                                   struct blocks blocks, enum dtype dtype, unsigned bits)
{
    struct graph *home = weight->source->graph;
    struct arena *arena = home->model->arena;
    const struct matrix *m = &weight->survey.matrix;
    struct blob bytes =
        blob_slice(blob_transpose(arena, blocks.codes, m->outputs, 1), 0, m->inputs * m->outputs);
    struct tensor *values = tensor_create(arena, bits == 4 ? DTYPE_I4 : DTYPE_I8,
                                          INTS((int64_t)m->inputs, (int64_t)m->outputs),
                                          bits == 4 ? blob_to_nibbles(arena, bytes) : bytes);
    if (bits == 4 && home->model->ir_version < INT4_IR_VERSION) {
        home->model->ir_version = INT4_IR_VERSION;
        home->model->has_new_ir_version = true;
    }
    struct blob scales = blob_transpose(arena, blocks.scales, m->outputs, sizeof(float));
    return (struct codes){
        build_tensor_in(b, home, values),
        build_floats(b, home, dtype, scales, INTS((int64_t)blocks.count, (int64_t)m->outputs))};
}

/* The type of its scales, and so of the products. */
static enum dtype type_of(const struct context *context, const struct weight *weight)
{
    struct reason unused;
    bool takes_halves =
        is_standard(context) || target_runs(context, OP_MS_MAT_MUL_N_BITS, DTYPE_F16, &unused);
    return takes_halves && !weight->has_wide_product ? weight->source->dtype : DTYPE_F32;
}

static struct codes build_blocks(const struct quantizer *q, struct builder *b,
                                 struct weight *weight, enum precision precision)
{
    struct codes *codes = &weight->blocks[precision == PRECISION_INT8_BLOCKS];
    if (is_made(codes->values) && is_made(codes->scales))
        return *codes;
    struct blocks blocks = describe(q, weight, precision);
    enum dtype dtype = type_of(q->context, weight);
    *codes = is_standard(q->context) ? build_standard(b, weight, blocks, dtype, bits_of(precision))
                                     : build_packed(b, weight, blocks, dtype);
    return *codes;
}

struct value *build_block_product(struct quantizer *q, struct builder *b, struct site *site)
{
    struct codes codes = build_blocks(q, b, site->weight, site->precision);
    struct value *x = smoothed_input(q, b, site, codes.scales->dtype);
    int64_t block = (int64_t)block_of(site->precision);
    if (is_standard(q->context)) {
        struct node *node = STAGE(b, OP_DEQUANTIZE, codes.values, codes.scales);
        stage_int(node, "axis", 0);
        stage_int(node, "block_size", block);
        return BUILD(b, OP_MAT_MUL, x, stage_finish(node));
    }
    struct node *node = STAGE(b, OP_MS_MAT_MUL_N_BITS, x, codes.values, codes.scales);
    stage_int(node, "K", (int64_t)site->weight->survey.matrix.inputs);
    stage_int(node, "N", (int64_t)site->weight->survey.matrix.outputs);
    stage_int(node, "bits", bits_of(site->precision));
    stage_int(node, "block_size", block);
    if (target_allows(b->context, FORM_INTEGER_BLOCKS))
        stage_int(node, "accuracy_level", INTEGER_ACCURACY);
    if (site->precision == PRECISION_INT8_BLOCKS)
        target_note(b->context, node, FORM_BYTE_BLOCKS);
    return stage_finish(node);
}

struct value *build_block_lookup(struct quantizer *q, struct builder *b, struct site *site)
{
    struct weight *weight = site->weight;
    const struct matrix *m = &weight->survey.matrix;
    struct value *ids = node_input(site->node, 1);
    size_t block = block_of(PRECISION_INT8_BLOCKS);
    if (!weight->has_byte_blocks || is_standard(q->context) || m->inputs % block || ids->rank < 0 ||
        ids->rank + 2 > MAX_RANK)
        return NULL;
    struct codes codes = build_blocks(q, b, weight, PRECISION_INT8_BLOCKS);
    enum dtype dtype = codes.scales->dtype;
    struct value *scales =
        BUILD(b, OP_RESHAPE, codes.scales,
              build_ints(b, INTS((int64_t)m->outputs, (int64_t)(m->inputs / block), 1)));
    struct value *levels =
        BUILD(b, OP_SUB, build_cast(b, build_gather(b, codes.values, 0, ids), dtype),
              build_scalar(b, dtype, 128));
    int64_t dims[MAX_RANK] = {0};
    dims[ids->rank] = (int64_t)m->inputs;
    return build_reshape(b, BUILD(b, OP_MUL, levels, build_gather(b, scales, 0, ids)), dims,
                         (size_t)ids->rank + 1);
}
