/* A file to be written: a list of blobs with a known total length. */
#ifndef OPTIMIZER_IO_PLAN_H
#define OPTIMIZER_IO_PLAN_H

#include "optimizer/ir/blob.h"
#include "optimizer/optimizer.h"

struct piece {
    uint64_t start;
    struct blob blob;
};

struct plan {
    struct arena *arena;
    LIST(struct piece) pieces;
    uint64_t size;
    uint8_t *room; /* Where the next fresh bytes go. */
    size_t room_size, room_used;
};

void plan_add_blob(struct plan *plan, struct blob blob);

/* Appends `size` fresh bytes, for the caller to fill. */
uint8_t *plan_add_bytes(struct plan *plan, size_t size);

/* Neither of these raises. The request gives the cancel flag and the progress callback. */
MUST_CHECK enum status plan_read(const struct plan *plan, uint64_t offset, void *buffer,
                                 size_t size, struct error *err);
MUST_CHECK enum status plan_write(const struct plan *plan, int fd, const struct request *request,
                                  struct error *err);

#endif
