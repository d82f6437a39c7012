#include "optimizer/passes/attention/cases.h"

#include <math.h>

#define NEGLIGIBLE_BIAS 0x1p-25

struct positions positions_of(const struct attention *a)
{
    struct dims *dims = a->softmax->graph->model->dims;
    struct dim batch = dim_symbol(dims, 0, LARGEST_DIM);
    struct dim key = dim_symbol(dims, 0, LARGEST_DIM);
    struct dim distance = dim_symbol(dims, 0, LARGEST_DIM);
    struct dim own = dim_sub(key, dim_sub(a->keys, a->queries));
    return (struct positions){{batch, distance, key, distance},
                              {batch, own, key, distance},
                              {batch, dim_add(own, distance), key, distance},
                              {batch, dim_sub(own, dim_add(distance, dim_of(1))), key, distance}};
}

struct element_probe probe_at(const struct attention *a, const struct position *at,
                              struct element supposed)
{
    return (struct element_probe){.steps_left = PROBE_STEPS,
                                  .supposes = true,
                                  .query = at->distance,
                                  .column = at->key,
                                  .columns = a->keys,
                                  .supposed = supposed};
}

static struct element with_lowest_as_infinite(struct element bias, enum dtype dtype)
{
    double lowest = -dtype_largest(dtype);
    return element_between(bias.lowest > lowest ? bias.lowest : -INFINITY,
                           bias.highest > lowest ? bias.highest : -INFINITY);
}

struct element step_apply(const struct mask_step *step, struct element bias, struct element operand)
{
    struct element number = element_of_real(step->number);
    if (step->kind == STEP_ADD) {
        bias = element_apply(OP_ADD, step->dtype, bias,
                             element_apply(OP_MUL, step->dtype, operand, number));
        return step->lowest_hides ? with_lowest_as_infinite(bias, step->dtype) : bias;
    }
    if (step->kind == STEP_FLOOR)
        return element_apply(OP_MAX, step->dtype, bias, number);
    if (operand.lowest != operand.highest && operand.lowest <= 0 && operand.highest >= 0)
        return element_union(bias, number);
    return (operand.lowest != 0) == step->fills_on ? number : bias;
}

bool is_hiding(struct element bias)
{
    return bias.highest <= HIDING_SCORE;
}

bool is_negligible(struct element bias)
{
    return bias.lowest >= -NEGLIGIBLE_BIAS && bias.highest <= NEGLIGIBLE_BIAS;
}

struct element any_element_of(const struct value *value)
{
    struct element_probe probe = {.steps_left = PROBE_STEPS};
    struct shape anywhere = shape_of_rank(value->rank);
    return probe_broadcast(&probe, value, value, &anywhere);
}

bool holds_only(const struct value *value, double number)
{
    struct element element = any_element_of(value);
    return is_negligible(element_between(element.lowest - number, element.highest - number));
}
