/* Turns the Q/DQ pairs of a block into the scales of QOrderedAttention. */
#include <math.h>

#include "optimizer/passes/attention/int8.h"
#include "optimizer/rewrite/rule.h"

/* Scales that differ by so few float32 roundings round int8 numbers alike. */
#define ROUNDINGS 4

/*
 * `step` is what one int8 step is worth after the scalar factors that follow, or 0 before the first
 * node. A further pair with the same worth changes nothing.
 */
static bool take_step(const struct node *node, double factor, double *step, struct reason *why)
{
    if (!check_per_tensor(node, why))
        return false;
    double worth = tensor_scale(node) * factor;
    if (*step > 0 && !scalar_near(worth, *step, DTYPE_F32, ROUNDINGS))
        return decline(
            why, WHY_CONSTANT,
            "%s has another scale than the rounding next to it, and the kernel rounds once",
            node_label(node));
    *step = *step > 0 ? *step : worth;
    return true;
}

static bool check_rounded(double step, const char *what, struct reason *why)
{
    return step > 0 ||
           decline(why, WHY_TYPE, "the kernel rounds the %s to int8, and the graph does not", what);
}

static bool read_score_step(const struct attention *a, double *step, struct reason *why)
{
    for (const struct score_rounding *r = a->roundings; r < a->roundings + a->rounding_count; r++) {
        if (r->is_masked)
            return decline(why, WHY_UNEXPECTED_OP,
                           "%s rounds the scores after the mask, and the kernel only before it",
                           node_label(r->dequantize));
        if (!take_step(node_input(r->dequantize, 0)->producer, r->scale, step, why) ||
            !take_step(r->dequantize, r->scale, step, why))
            return false;
    }
    return check_rounded(*step, "scores", why);
}

static bool read_probability_step(const struct attention *a, double *step, struct reason *why)
{
    for (size_t i = a->inner_count; a->inner[--i]->producer != a->softmax;)
        if (op_has(a->inner[i]->producer->op, TRAIT_QUANTIZES) &&
            !take_step(a->inner[i]->producer, 1, step, why))
            return false;
    return check_rounded(*step, "probabilities", why);
}

/* The fused node can take over as far as the result keeps its first scale. */
static bool read_result_step(const struct attention *a, struct int8_plan *q, struct reason *why)
{
    struct reason stop = {0};
    for (int i = 1; i < a->result.count; i++) {
        const struct node *node = a->result.cuts[i].value->producer;
        if (op_has(node->op, TRAIT_QUANTIZES) && !take_step(node, 1, &q->result_scale, &stop))
            break;
        if (node->op == OP_QUANTIZE && !q->first_result)
            q->first_result = i;
        if (node->op != OP_DEQUANTIZE)
            q->end_result = i + 1;
    }
    if (!q->first_result && stop.given) {
        *why = stop;
        return false;
    }
    return check_rounded(q->result_scale, "result", why);
}

bool int8_read_inner_scales(const struct attention *a, struct int8_plan *q, struct reason *why)
{
    if (!read_score_step(a, &q->score_scale, why))
        return false;
    q->score_scale *= sqrt((double)a->key_size);
    return read_probability_step(a, &q->probability_scale, why) && read_result_step(a, q, why);
}

bool int8_read_operand_scales(const struct attention *a, struct int8_plan *q, struct reason *why)
{
    static const char *const names[] = {"queries", "keys", "values"};
    double factor = a->scale * sqrt((double)a->key_size);
    for (int operand = QUERY; operand <= VALUE; operand++) {
        const struct chain *chain = attention_chain(a, operand);
        double step = 0;
        for (const struct cut *cut = chain->cuts; cut < chain->cuts + chain->count - 1; cut++)
            if (op_has(cut->value->producer->op, TRAIT_QUANTIZES) &&
                !take_step(cut->value->producer, cut->scale, &step, why))
                return false;
        if (!check_rounded(step, names[operand], why))
            return false;
        double scale = chain->cuts[chain->count - 1].scale;
        q->operand_scales[operand] = step / scale;
        factor *= scale;
    }
    q->query_factor = scalar_near(factor, 1, DTYPE_F32, 2 * ROUNDINGS) ? 1 : factor;
    q->operand_scales[QUERY] *= q->query_factor;
    return true;
}
