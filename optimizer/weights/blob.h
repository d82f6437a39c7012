/* Bytes that are described rather than held: in memory, in a file, or what a transform makes. */
#ifndef OPTIMIZER_WEIGHTS_BLOB_H
#define OPTIMIZER_WEIGHTS_BLOB_H

#include <stdbool.h>
#include <stdint.h>

#include "optimizer/base/arena.h"

/* Reading a recipe recurses once per level, with a buffer at each. */
#define RECIPE_MAX_DEPTH 6

/* One output of a transform; see transform.h. */
struct recipe;

struct blob {
    uint64_t size;
    uint64_t offset; /* Into whichever of the three sources is set. */
    const uint8_t *bytes;
    const struct recipe *recipe;
    int fd;
};

struct blob blob_of_bytes(const void *bytes, uint64_t size);
struct blob blob_of_file(int fd, uint64_t offset, uint64_t size);
bool blob_is_file(const struct blob *blob);
unsigned blob_depth(const struct blob *blob);

struct blob blob_slice(struct blob blob, uint64_t offset, uint64_t size);

/* Produces part of the blob. It never raises, so it may run after the job's trap is gone. */
MUST_CHECK enum status blob_read(const struct blob *blob, uint64_t offset, void *buffer,
                                 size_t size, struct error *err);

/* The same for a running job: a failure raises. */
void blob_load(struct trap *trap, const struct blob *blob, uint64_t offset, void *buffer,
               size_t size);

#endif
