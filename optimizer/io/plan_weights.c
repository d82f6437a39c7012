/* Decides where the costly weights of a result are made: in a spill file, or where they belong. */
#include <inttypes.h>

#include "optimizer/base/table.h"
#include "optimizer/io/plan.h"

/* Making so little again for each reader costs less than a file. */
#define UNSPILLED_BYTES ((uint64_t)1 << 20)

static bool is_pending(const struct piece *piece)
{
    const struct recipe *recipe = piece->blob.recipe;
    return recipe && recipe->transform->is_costly && !recipe->transform->is_spilled &&
           transform_size(recipe->transform, recipe->output);
}

/* Each transform once, however many pieces come from it. */
static struct weight_stage gather(const struct plan *plans, size_t count)
{
    struct arena *arena = plans->arena;
    struct table seen = {.arena = arena};
    struct weight_stage stage = {0};
    for (const struct plan *plan = plans; plan < plans + count; plan++) {
        for (size_t i = 0; i < plan->pieces.count; i++) {
            if (!is_pending(&plan->pieces.items[i]))
                continue;
            const struct recipe *recipe = plan->pieces.items[i].blob.recipe;
            if (table_get(&seen, &recipe->transform, sizeof(void *)))
                continue;
            table_set(&seen, &recipe->transform, sizeof(void *), recipe->transform);
            stage_place(&stage, arena, recipe->transform, stage.size_bytes);
        }
    }
    return stage;
}

void plans_spill(const struct plan *plans, size_t count, const struct request *request, int *fd)
{
    struct trap *trap = plans->arena->trap;
    struct weight_stage stage = gather(plans, count);
    if (stage.size_bytes <= UNSPILLED_BYTES)
        return;
    uint64_t limit = request->limits.spill_bytes;
    if (limit && stage.size_bytes > limit)
        trap_raise(trap, STATUS_LIMIT,
                   "the weights to compute take %" PRIu64 " bytes, more than the limit of %" PRIu64,
                   stage.size_bytes, limit);
    struct oversight oversight = {request, trap, "weights", 0, stage.size_bytes};
    trap_check(trap, request->open_spill(request->context, fd, &trap->error));
    trap_check(trap, stage_write(&stage, *fd, 0, &oversight, &trap->error));
    stage_mark_spilled(&stage, *fd);
}

void plan_stage_pending(struct plan *plan)
{
    for (size_t i = 0; i < plan->pieces.count; i++) {
        struct piece *piece = &plan->pieces.items[i];
        struct transform *transform = blob_transform(&piece->blob);
        piece->is_staged = transform && transform->output_count == 1 && is_pending(piece);
        if (piece->is_staged)
            stage_place(&plan->stage, plan->arena, transform, piece->start);
    }
}
