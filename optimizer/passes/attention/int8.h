/*
 * How a block becomes QOrderedAttention. The kernel rounds to int8 at six places: each projection,
 * the scores before the mask, the probabilities and the result. The graph must round at just those.
 */
#ifndef OPTIMIZER_PASSES_ATTENTION_INT8_H
#define OPTIMIZER_PASSES_ATTENTION_INT8_H

#include "optimizer/passes/attention/plan.h"
#include "optimizer/passes/qordered/quantized.h"

struct int8_plan {
    struct plan plan;
    struct int8_activation input;
    struct int8_weight weights[OPERAND_COUNT];
    const float *weight_scales[OPERAND_COUNT], *biases[OPERAND_COUNT]; /* A bias may be NULL. */

    /* The kernel's scales. */
    double operand_scales[OPERAND_COUNT], score_scale, probability_scale, result_scale;

    /* The kernel divides by the root of the head size. Any other factor goes into the queries. */
    double query_factor;

    int first_result, end_result; /* The result's cuts that have been rounded once. */
};

/* Finds the scales of the scores, the probabilities and the result. */
bool int8_read_inner_scales(const struct attention *a, struct int8_plan *q, struct reason *why);

/* Finds those of the operands, and the query factor. */
bool int8_read_operand_scales(const struct attention *a, struct int8_plan *q, struct reason *why);

void int8_carry_out(struct site *site, const struct int8_plan *q);

#endif
