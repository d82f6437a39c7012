/*
 * int8: each token is divided by its own largest magnitude, rounded to a fixed grid, multiplied in
 * integers, and scaled back. So no token's result depends on another's. A plan may choose one
 * scale for the whole tensor instead, which is faster and drifts more.
 */
#include <math.h>

#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/precision/quantize/upstream.h"
#include "optimizer/weights/kernels.h"

/* Where a token's numbers lie, once divided by its size. */
struct reach {
    struct grid grid;
    bool is_one_sided; /* Its size is its greatest number, or `least_size` if that is more. */
    double least_size;
};

/* After an activation nearly all steps can go to the positive side, and no Abs is needed. */
static struct reach reach_of(const struct site *site)
{
    double dip = dip_below_zero(site->product.input);
    if (dip == 0)
        return (struct reach){grid_between(0, 1), true, 0};
    if (dip > 0 && !group_of(site->weight)->factors)
        return (struct reach){grid_between(-0.25F, 1), true, 4 * dip};
    return (struct reach){{1 / BYTE_REACH, 128}, false, 0};
}

static bool is_standard(const struct builder *b)
{
    return !target_has(b->context, OP_MS_MAT_MUL_INTEGER_TO_FLOAT);
}

/*
 * When decoding, a node costs more than its numbers do. So a token of zeros is left to become
 * NaNs, which the runtime rounds to some byte, and whose product its size of 0 then wipes out.
 */
static struct value *build_sizes(struct builder *b, struct value *x, struct reach reach)
{
    /* Old releases get a negative axis wrong if the tensor is empty. */
    int64_t axis = x->rank > 0 ? x->rank - 1 : -1;
    struct value *sizes = build_reduce(
        b, OP_REDUCE_MAX, reach.is_one_sided ? x : BUILD(b, OP_ABS, x), &axis, 1, true);
    if (reach.least_size == 0 && !is_standard(b))
        return sizes;
    return BUILD(b, OP_MAX, sizes, build_scalar(b, DTYPE_F32, fmax(reach.least_size, LEAST_PEAK)));
}

/* The runtime makes one node of these, and of a bias behind them. */
static struct value *build_tensor_product(struct quantizer *q, struct builder *b, struct site *site)
{
    struct value *x = smoothed_input(q, b, site, DTYPE_F32);
    struct value **codes = entry_of(q, b, x, ENTRY_TENSOR_CODES);
    if (!is_made(*codes)) {
        struct node *node = STAGE(b, OP_DYNAMIC_QUANTIZE, x);
        stage_output(b, node, 1);
        stage_output(b, node, 2);
        *codes = stage_finish(node);
    }
    struct value *const *rounded = (*codes)->producer->outputs;
    struct codes weight = build_byte_matrix(b, site->weight, 1);
    struct value *sums = BUILD(b, OP_MAT_MUL_INTEGER, rounded[0], weight.values, rounded[2]);
    struct value *floats = build_cast(b, sums, DTYPE_F32);
    return BUILD(b, OP_MUL, floats, BUILD(b, OP_MUL, rounded[1], weight.scales));
}

struct value *build_dynamic_product(struct quantizer *q, struct builder *b, struct site *site)
{
    if (site->has_one_scale)
        return build_tensor_product(q, b, site);
    struct reach reach = reach_of(site);
    struct value *zero = build_scalar(b, DTYPE_U8, reach.grid.zero);
    struct value *x = smoothed_input(q, b, site, DTYPE_F32);
    struct value **sizes = entry_of(q, b, x, ENTRY_SIZES);
    struct value **codes = entry_of(q, b, x, ENTRY_CODES);
    if (!is_made(*codes)) {
        *sizes = build_sizes(b, x, reach);
        *codes = BUILD(b, OP_QUANTIZE, BUILD(b, OP_DIV, x, *sizes),
                       build_scalar(b, DTYPE_F32, reach.grid.step), zero);
    }
    struct codes weight = build_byte_matrix(b, site->weight, reach.grid.step);
    /* It would scale a bias by the tokens' sizes too, so it gets none. */
    if (!is_standard(b))
        return BUILD(b, OP_MS_MAT_MUL_INTEGER_TO_FLOAT, *codes, weight.values, *sizes,
                     weight.scales, zero);
    /* The runtime would fuse a product of the two scales, and then a bias, into that operator. */
    struct value *sums = BUILD(b, OP_MAT_MUL_INTEGER, *codes, weight.values, zero);
    return BUILD(b, OP_MUL, BUILD(b, OP_MUL, build_cast(b, sums, DTYPE_F32), weight.scales),
                 *sizes);
}
