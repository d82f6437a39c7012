/*
 * A few channels of an input are often far larger than the rest, and would take all of its steps.
 * Dividing each by the root of its size, and multiplying the weight's row by that, shares the
 * trouble between the two (Xiao et al. 2022).
 */
#include <math.h>

#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/passes/precision/quantize/upstream.h"
#include "optimizer/passes/precision/statistics.h"

/*
 * A channel that was silent in the samples may still speak. A guess raises none: a norm's small
 * gain often belongs to a channel that is huge.
 */
#define LEAST_FACTOR 0.5
#define LEAST_GUESSED_FACTOR 1.0
#define GREATEST_FACTOR 64.0

/* Sizes that are more alike than this are not worth a Mul. */
#define WORTHWHILE_FACTOR 1.1

#define LEAST_IMPORTANCE 1e-4F

/* The moments of more channels take over a gigabyte. */
#define MOST_CARRIED 16384

static struct group *root_of(struct group *group)
{
    while (group && group->merged) {
        if (group->merged->merged)
            group->merged = group->merged->merged;
        group = group->merged;
    }
    return group;
}

struct group *group_of(const struct weight *weight)
{
    return root_of(weight->group);
}

static void join(struct quantizer *q, const struct site *site)
{
    struct weight *weight = site->weight;
    if (!weight->group) {
        weight->group = NEW(q->arena, struct group, 1);
        weight->group->channels = weight->survey.matrix.inputs;
    }
    struct value_notes *input = notes_of(q, site->product.input);
    struct group *own = group_of(weight);
    struct group *other = root_of(input->group);
    if (!is_plain(&site->product) || other == own)
        return;
    if (!other)
        input->group = own;
    else if (other->channels == own->channels)
        own->merged = other;
}

static void describe(struct quantizer *q, const struct site *site, struct table *listed)
{
    struct group *group = group_of(site->weight);
    struct value *const *input = &site->product.input;
    bool fits = is_plain(&site->product) && root_of(notes_of(q, *input)->group) == group;
    group->is_rough |= !fits;
    if (!site->spared) {
        group->is_wanted = true;
        group->has_int4 |= site->precision == PRECISION_INT4_BLOCKS;
        group->has_one_grid |= site->precision == PRECISION_STATIC || site->has_one_scale;
        group->has_dynamic |= site->precision == PRECISION_INT8 && !site->has_one_scale;
    }
    if (!fits || table_get(listed, input, sizeof(struct value *)))
        return;
    table_set(listed, input, sizeof(struct value *), *input);
    *LIST_PUSH(q->arena, &group->inputs) = *input;
}

/* The roots of the sizes, around 1. NULL for none. */
static const float *factors_for(struct arena *arena, const float *sizes, uint64_t count,
                                double least)
{
    double sum = 0;
    uint64_t spoken = 0;
    for (uint64_t i = 0; i < count; i++) {
        sum += sqrt((double)sizes[i]);
        spoken += sizes[i] > 0;
    }
    if (!(sum > 0 && isfinite(sum)))
        return NULL;
    float *factors = NEW(arena, float, count);
    double greatest = 0;
    for (uint64_t i = 0; i < count; i++) {
        double factor = sqrt((double)sizes[i]) * (double)spoken / sum;
        factors[i] = (float)fmin(fmax(factor, least), GREATEST_FACTOR);
        greatest = fmax(greatest, factor);
    }
    return greatest > WORTHWHILE_FACTOR ? factors : NULL;
}

/* `energy` is each channel's mean square, or the like. */
static const float *importance_for(struct arena *arena, const struct group *group,
                                   const float *energy)
{
    float *importance = NEW(arena, float, group->channels);
    float greatest = 0;
    for (uint64_t i = 0; i < group->channels; i++) {
        float factor = group->factors ? group->factors[i] : 1;
        importance[i] = energy[i] / (factor * factor);
        greatest = fmaxf(greatest, importance[i]);
    }
    bool is_usable = greatest > 0 && isfinite(greatest);
    for (uint64_t i = 0; i < group->channels; i++)
        importance[i] = is_usable ? fmaxf(importance[i] / greatest, LEAST_IMPORTANCE) : 1;
    return importance;
}

static bool read_channels(struct quantizer *q, struct group *group, float *sizes, float *energy)
{
    uint64_t count = group->channels;
    struct blob answer = statistics_ask(q->context, PROBE_CHANNELS, group->inputs.items,
                                        group->inputs.count, (int64_t)count);
    if (group->has_int4 && count <= MOST_CARRIED)
        group->carry = statistics_ask(q->context, PROBE_MOMENTS, group->inputs.items,
                                      group->inputs.count, (int64_t)count);
    if (!answer.size)
        return false;
    float *numbers = NEW(q->arena, float, 3 * count);
    blob_load(q->arena->trap, &answer, 0, numbers, answer.size);
    group->least = numbers;
    group->greatest = numbers + count;
    for (uint64_t i = 0; i < count; i++) {
        energy[i] = numbers[2 * count + i];
        /* One grid for all tokens must hold the peaks. */
        sizes[i] =
            group->has_one_grid ? fmaxf(-group->least[i], group->greatest[i]) : sqrtf(energy[i]);
    }
    return true;
}

/* An error that is carried forward costs only what the later inputs cannot make up for. */
static void read_pivots(struct trap *trap, const struct group *group, float *energy)
{
    for (uint64_t i = 0; i < group->channels; i++) {
        float pivot = 1;
        blob_load(trap, &group->carry, i * (group->channels + 1) * sizeof pivot, &pivot,
                  sizeof pivot);
        energy[i] = 1 / (pivot * pivot);
    }
}

/* Smoothing would lose the floor, which gains more. */
static bool has_floor(const struct group *group)
{
    return group->has_dynamic && group->inputs.count && dip_below_zero(group->inputs.items[0]) > 0;
}

static void guess_channels(struct quantizer *q, const struct group *group, float *sizes,
                           float *energy)
{
    for (size_t i = 0; i < group->inputs.count; i++) {
        trap_poll(q->arena->trap);
        guess_magnitudes(q->context->model, group->inputs.items[i], group->channels, sizes);
    }
    for (uint64_t i = 0; i < group->channels; i++)
        energy[i] = sizes[i] * sizes[i];
}

static void plan_group(struct quantizer *q, struct group *group)
{
    struct arena *scratch = q->context->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    float *sizes = NEW(scratch, float, group->channels);
    float *energy = NEW(scratch, float, group->channels);
    bool is_sampled = !group->is_rough && read_channels(q, group, sizes, energy);
    if (!group->is_rough && !is_sampled)
        guess_channels(q, group, sizes, energy);
    if (group->carry.size)
        read_pivots(q->arena->trap, group, energy);
    if (group->is_wanted && !has_floor(group))
        group->factors = factors_for(q->arena, sizes, group->channels,
                                     is_sampled ? LEAST_FACTOR : LEAST_GUESSED_FACTOR);
    group->importance = importance_for(q->arena, group, energy);
    group->is_planned = true;
    arena_rewind(scratch, mark);
}

void smoothing_plan(struct quantizer *q)
{
    struct table listed = {.arena = q->arena};
    for (size_t i = 0; i < q->sites.count; i++)
        if (is_active(q->sites.items[i], SITE_PRODUCT))
            join(q, q->sites.items[i]);
    for (size_t i = 0; i < q->sites.count; i++)
        if (is_active(q->sites.items[i], SITE_PRODUCT))
            describe(q, q->sites.items[i], &listed);
    for (size_t i = 0; i < q->sites.count; i++) {
        struct site *site = q->sites.items[i];
        trap_poll(q->arena->trap);
        if (!is_active(site, SITE_PRODUCT))
            continue;
        struct group *group = group_of(site->weight);
        if (!group->is_planned)
            plan_group(q, group);
        struct reason why = {0};
        if (site->precision == PRECISION_STATIC && !group->least) {
            decline_unseen(&why, site->product.input);
            site_decline(q, site, &why);
        }
    }
}

struct value *smoothed_input(struct quantizer *q, struct builder *b, const struct site *site,
                             enum dtype dtype)
{
    const struct product *p = &site->product;
    const struct group *group = group_of(site->weight);
    if (group->is_rough)
        return product_enter(b, p, dtype);
    struct value **x = entry_of(q, b, p->input, dtype == DTYPE_F16 ? ENTRY_HALVES : ENTRY_SMOOTHED);
    if (is_made(*x))
        return *x;
    *x = product_enter(b, p, dtype);
    if (group->factors && !notes_of(q, p->input)->is_smoothed) {
        const float *inverses = inverses_of(q->arena, group->factors, group->channels);
        *x = BUILD(b, OP_MUL, *x, build_vector(b, dtype, inverses, group->channels));
    }
    return *x;
}
