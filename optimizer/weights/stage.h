/* Runs costly transforms, each once and in the order of tiles that suits it, into a file. */
#ifndef OPTIMIZER_WEIGHTS_STAGE_H
#define OPTIMIZER_WEIGHTS_STAGE_H

#include "optimizer/weights/tasks.h"
#include "optimizer/weights/transform.h"

struct placement {
    struct transform *transform;
    uint64_t offsets[OUTPUTS_MAX];
    uint64_t first_task;
};

/* Transforms, and where in one file their outputs go. It starts as all zeros. */
struct weight_stage {
    LIST(struct placement) placements;
    uint64_t task_count, size_bytes;
    size_t buffer_bytes;
};

/* The outputs follow each other from `offset` on. */
void stage_place(struct weight_stage *stage, struct arena *arena, struct transform *transform,
                 uint64_t offset);

/* The offsets count from `start`. */
MUST_CHECK enum status stage_write(const struct weight_stage *stage, int fd, uint64_t start,
                                   struct oversight *oversight, struct error *err);

/* Makes every later read of the transforms come from the file, which stage_write has filled. */
void stage_mark_spilled(const struct weight_stage *stage, int fd);

#endif
