/* int8_static: pairs of QuantizeLinear and DequantizeLinear, and the product between such pairs. */
#include <math.h>

#include "optimizer/ir/edit.h"
#include "optimizer/passes/precision/quantize/quantize.h"

/* For a value that was always 0. */
#define LEAST_RANGE 1e-12

bool decline_unseen(struct reason *why, const struct value *value)
{
    return decline(why, WHY_UNSEEN, "the samples gave no finite range for %s", value_label(value));
}

struct grid grid_between(float least, float greatest)
{
    double low = fmin(least, 0);
    double step = fmax(fmax(greatest, 0) - low, LEAST_RANGE) / UINT8_MAX;
    return (struct grid){(float)step, (uint8_t)fmin(nearbyint(-low / step), UINT8_MAX)};
}

struct value *build_rounded(struct builder *b, struct value *x, struct grid grid)
{
    struct value *step = build_scalar(b, DTYPE_F32, grid.step);
    struct value *zero = build_scalar(b, DTYPE_U8, grid.zero);
    return BUILD(b, OP_DEQUANTIZE, BUILD(b, OP_QUANTIZE, x, step, zero), step, zero);
}

/* The runtime's integer kernels need the zero points written out. */
struct value *build_dequantized_weight(struct builder *b, struct codes codes, int64_t axis)
{
    struct value *zeros = build_filled(b, codes.values->dtype, INTS(value_count(codes.scales)), 0);
    struct node *node = STAGE(b, OP_DEQUANTIZE, codes.values, codes.scales, zeros);
    stage_int(node, "axis", axis);
    return stage_finish(node);
}

static struct grid grid_of(const struct group *group)
{
    float least = 0;
    float greatest = 0;
    for (uint64_t i = 0; i < group->channels; i++) {
        float factor = group->factors ? group->factors[i] : 1;
        least = fminf(least, group->least[i] / factor);
        greatest = fmaxf(greatest, group->greatest[i] / factor);
    }
    return grid_between(least, greatest);
}

/* The runtime would join an Add and the product into a Gemm, which it then runs in float. */
static void hide_bias(struct builder *b, const struct value *result)
{
    struct node *add = value_only_reader(result);
    if (!add || add->op != OP_ADD || node_is_unused(add) || add->graph != b->graph)
        return;
    struct builder after = builder_at(b->context, add);
    builder_replace(&after, add->outputs[0],
                    BUILD(&after, OP_SUM, node_input(add, 0), node_input(add, 1)));
    builder_commit(&after);
}

struct value *build_static_product(struct quantizer *q, struct builder *b, struct site *site)
{
    struct value *x = smoothed_input(q, b, site, DTYPE_F32);
    struct value **rounded = entry_of(q, b, x, ENTRY_ROUNDED_ROWS);
    if (!is_made(*rounded))
        *rounded = build_rounded(b, x, grid_of(group_of(site->weight)));
    hide_bias(b, site->node->outputs[0]);
    return BUILD(b, OP_MAT_MUL, *rounded,
                 build_dequantized_weight(b, build_byte_matrix(b, site->weight, 1), 1));
}
