/*
 * Symmetric int8 self-attention with its projections becomes QOrderedAttention. The block is found
 * by the analysis in attention/; this holds it against what the kernel can do.
 */
#include <float.h>
#include <math.h>

#include "optimizer/passes/attention/int8.h"
#include "optimizer/rewrite/pass.h"

#define SIZE_STEP 16
#define INPUT_WIDTH_STEP 4
#define MAX_LENGTH 2048
#define MAX_HEADS 1024
#define INT8_RANGE 255

static bool check_sizes(const struct attention *a, struct reason *why)
{
    int64_t length = 0;
    if (a->key_size % SIZE_STEP || a->value_size != a->key_size)
        return decline(why, WHY_SHAPE,
                       "keys have heads of %d and values of %d, need one multiple of %d",
                       (int)a->key_size, (int)a->value_size, SIZE_STEP);
    if (!dim_constant(a->keys, &length) || !dim_is(a->queries, length) || length < 1 ||
        length % SIZE_STEP || length > MAX_LENGTH)
        return decline(why, WHY_SHAPE,
                       "queries and keys are not known to have one length that is a multiple of %d "
                       "up to %d; export with a fixed length",
                       SIZE_STEP, MAX_LENGTH);
    return true;
}

static bool choose_masking(const struct site *site, struct int8_plan *q, struct reason *why)
{
    if (site->mask.hides_future)
        return decline(why, WHY_TARGET,
                       "the mask is causal, and QOrderedAttention only hides padding");
    if (site->mask.rest == REST_OTHER)
        return decline(why, WHY_CONSTANT,
                       "the mask is not proved to hide padding and do nothing else; "
                       "assume=right_padding promises a mask of 0 and 1");
    q->plan.masking = site->mask.rest == REST_ZERO ? MASK_NONE : MASK_KEYS;
    /* The kernel subtracts a row's maximum before it masks, so the rest of the row may underflow.
     */
    double span = INT8_RANGE * q->score_scale / sqrt((double)site->a.key_size);
    if (q->plan.masking == MASK_KEYS && span > log(FLT_MAX * fmin(q->probability_scale, 0.25)))
        return decline(
            why, WHY_CONSTANT,
            "scores may differ by %g, at which a hidden key makes the kernel's Softmax underflow",
            span);
    return true;
}

static bool decline_projection(const struct value *operand, struct reason *why)
{
    return decline(
        why, WHY_UNEXPECTED_OP,
        "%s is not an int8 input times a weight, plus a constant bias, with no rounding between",
        value_label(operand));
}

static bool read_projection(const struct attention *a, int operand, struct int8_plan *q,
                            struct reason *why)
{
    const struct chain *chain = attention_chain(a, operand);
    const struct value *result = chain->cuts[chain->count - 1].value;
    struct projection *p = &q->plan.projections[operand];
    struct int8_weight *weight = &q->weights[operand];
    if (!projection_read(result, p))
        return decline_projection(result, why);
    if (!read_int8_activation(p->input, &q->input, why))
        return why->given ? false : decline_projection(result, why);
    if (!read_int8_weight(p->weight, p->is_transposed, weight, why))
        return false;
    if (p->bias && value_is_unsent(p->bias))
        return decline_unsent(why, p->bias);
    const struct tensor *stored = weight->stored->tensor;
    p->width = stored->dims[weight->is_transposed];
    p->columns = stored->dims[!weight->is_transposed];
    q->weight_scales[operand] = load_reals(weight->scale);
    q->biases[operand] = p->bias ? load_reals(p->bias) : NULL;
    /* The weight is yet to be transposed and cut. */
    if ((p->bias && !q->biases[operand]) || blob_depth(&stored->data) + 2 > RECIPE_MAX_DEPTH)
        return decline_projection(result, why);
    if (p->width % INPUT_WIDTH_STEP)
        return decline(why, WHY_SHAPE,
                       "the weight %s takes an input whose width is no multiple of %d",
                       value_label(weight->stored), INPUT_WIDTH_STEP);
    return true;
}

static bool choose_heads(const struct site *site, struct int8_plan *q, struct reason *why)
{
    struct plan *plan = &q->plan;
    struct candidates heads = head_counts(&site->a);
    plan->op = OP_MS_QORDERED_ATTENTION;
    plan->group = 1;
    for (size_t i = 0; i < heads.count; i++) {
        plan->heads = heads.items[i];
        plan->batch = dim_div_exact(site->a.blocks, dim_of(plan->heads));
        plan->key_batch = plan->batch;
        struct shape mask = {2, {plan->batch, site->a.keys}};
        struct shape bias;
        if (plan->heads <= MAX_HEADS && dim_equal(site->a.blocks, site->a.key_blocks) &&
            plan_projections(site, plan) &&
            plan_result(site, plan, q->first_result, q->end_result) &&
            (plan->masking == MASK_KEYS
                 ? masking_can_build(site, plan) && steps_can_build(site, plan, &bias) &&
                       dim_is(bias.dims[1], 1)
                 : sizes_can_build(&site->sizes, &mask)))
            return true;
    }
    return decline(why, WHY_LAYOUT,
                   "queries, keys and values are not known to be heads of projections of one input "
                   "that nothing else reads");
}

static bool check_range(const struct int8_plan *q, struct reason *why)
{
    const double scales[] = {q->operand_scales[QUERY], q->operand_scales[KEY], q->score_scale,
                             q->query_factor};
    for (size_t i = 0; i < COUNT_OF(scales); i++)
        if (!(scales[i] >= FLT_MIN && scales[i] <= FLT_MAX))
            return decline(why, WHY_CONSTANT, "the scale is %g, need a positive float32",
                           scales[i]);
    return true;
}

/* A block in which nothing is rounded is no near miss. */
static bool is_quantized(const struct attention *a)
{
    for (size_t i = 0; i < a->inner_count; i++)
        if (op_has(a->inner[i]->producer->op, TRAIT_QUANTIZES))
            return true;
    return false;
}

static bool fuse(struct site *site, struct reason *why)
{
    const struct attention *a = &site->a;
    struct int8_plan *q = NEW(site->context->model->scratch, struct int8_plan, 1);
    if (!is_quantized(a) || !target_runs(site->context, OP_MS_QORDERED_ATTENTION, DTYPE_I8, why) ||
        !check_sizes(a, why) || !int8_read_inner_scales(a, q, why) || !choose_masking(site, q, why))
        return false;
    for (int operand = QUERY; operand <= VALUE; operand++)
        if (!read_projection(a, operand, q, why))
            return false;
    if (!int8_read_operand_scales(a, q, why) || !check_range(q, why) || !choose_heads(site, q, why))
        return false;
    int8_carry_out(site, q);
    return true;
}

static void run(struct context *context)
{
    if (context->model->has_had[OP_QUANTIZE])
        attention_visit(context, true, fuse);
}

const struct pass qordered_attention_pass = {
    .info.name = "qordered_attention",
    .info.summary = "Symmetric int8 self-attention with its projections becomes QOrderedAttention.",
    .info.usable_on = ON_CUDA,
    .info.default_on = ON_NONE,
    .info.operators = "com.microsoft.QOrderedAttention",
    .stage = STAGE_QUANTIZED,
    .run = run,
};
