/* Decides where the costly weights of a result are made: in a spill file, or where they belong. */
#include <inttypes.h>

#include "optimizer/base/table.h"
#include "optimizer/io/plan.h"

/* Making so little again for each reader costs less than a file. */
#define UNSPILLED_BYTES ((uint64_t)1 << 20)

static bool is_pending(const struct blob *blob)
{
    const struct recipe *recipe = blob->recipe;
    return recipe && recipe->transform->is_costly && !recipe->transform->is_spilled &&
           transform_size(recipe->transform, recipe->output);
}

struct gathering {
    struct table seen;
    struct weight_stage stage;
    uint64_t start;
};

/* Each transform once, however many pieces come from it. */
static void take(struct gathering *g, const struct blob *blob)
{
    struct transform *const *transform = is_pending(blob) ? &blob->recipe->transform : NULL;
    if (!transform || table_get(&g->seen, transform, sizeof(void *)))
        return;
    table_set(&g->seen, transform, sizeof(void *), *transform);
    stage_place(&g->stage, g->seen.arena, *transform, g->start + g->stage.size_bytes);
}

/* Those with several outputs, which would otherwise run once for each. */
static void take_shared(struct gathering *g, const struct blob *blob)
{
    const struct transform *transform = is_pending(blob) ? blob->recipe->transform : NULL;
    if (transform && transform->output_count > 1)
        take(g, blob);
    else
        for (size_t i = 0; transform && i < transform->source_count; i++)
            take_shared(g, &transform->sources[i]);
}

static struct weight_stage gather(const struct plan *plans, size_t count, uint64_t start,
                                  void (*visit)(struct gathering *, const struct blob *))
{
    struct gathering g = {.seen = {.arena = plans->arena}, .start = start};
    for (const struct plan *plan = plans; plan < plans + count; plan++)
        for (size_t i = 0; i < plan->pieces.count; i++)
            visit(&g, &plan->pieces.items[i].blob);
    return g.stage;
}

static void spill(struct trap *trap, const struct weight_stage *stage, uint64_t start,
                  const struct request *request, int *fd)
{
    uint64_t limit = request->limits.spill_bytes;
    uint64_t end = start + stage->size_bytes;
    if (limit && end > limit)
        trap_raise(trap, STATUS_LIMIT,
                   "the weights to compute take %" PRIu64 " bytes, more than the limit of %" PRIu64,
                   end, limit);
    struct oversight oversight = {request, trap, "weights", start, end};
    if (*fd < 0)
        trap_check(trap, request->open_spill(request->context, fd, &trap->error));
    trap_check(trap, stage_write(stage, *fd, 0, &oversight, &trap->error));
    stage_mark_spilled(stage, *fd);
}

void plans_spill(const struct plan *plans, size_t count, const struct request *request, int *fd)
{
    struct trap *trap = plans->arena->trap;
    struct weight_stage shared = gather(plans, count, 0, take_shared);
    if (shared.size_bytes)
        spill(trap, &shared, 0, request, fd);
    if (request->writes_once)
        return;
    struct weight_stage others = gather(plans, count, shared.size_bytes, take);
    if (others.size_bytes > UNSPILLED_BYTES)
        spill(trap, &others, shared.size_bytes, request, fd);
}

void plan_stage_pending(struct plan *plan)
{
    for (size_t i = 0; i < plan->pieces.count; i++) {
        struct piece *piece = &plan->pieces.items[i];
        struct transform *transform = blob_transform(&piece->blob);
        piece->is_staged = transform && transform->output_count == 1 && is_pending(&piece->blob);
        if (piece->is_staged)
            stage_place(&plan->stage, plan->arena, transform, piece->start);
    }
}
