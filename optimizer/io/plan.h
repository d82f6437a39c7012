/* A file to be written: a list of blobs with a known total length. */
#ifndef OPTIMIZER_IO_PLAN_H
#define OPTIMIZER_IO_PLAN_H

#include "optimizer/api/request.h"
#include "optimizer/weights/stage.h"

struct piece {
    uint64_t start;
    struct blob blob;
    bool is_staged; /* It is in the plan's stage. */
};

struct plan {
    struct arena *arena;
    LIST(struct piece) pieces;
    uint64_t size;
    uint8_t *room; /* Where the next fresh bytes go. */
    size_t room_size, room_used;
    struct weight_stage stage; /* The costly weights that are made straight into the file. */
};

void plan_add_blob(struct plan *plan, struct blob blob);

/* Appends `size` fresh bytes, for the caller to fill. */
uint8_t *plan_add_bytes(struct plan *plan, size_t size);

const struct piece *plan_piece_at(const struct plan *plan, uint64_t offset);

/* Makes the costly weights of finished plans in the request's spill file. `fd` starts as -1. */
void plans_spill(const struct plan *plans, size_t count, const struct request *request, int *fd);

/* Leaves the costly weights that are not spilled for plan_write to make in their own order. */
void plan_stage_pending(struct plan *plan);

/* Neither of these raises. The request gives the crew, the cancel flag and the progress callback.
 */
MUST_CHECK enum status plan_read(const struct plan *plan, uint64_t offset, void *buffer,
                                 size_t size, struct error *err);
MUST_CHECK enum status plan_write(const struct plan *plan, int fd, const struct request *request,
                                  struct error *err);

#endif
