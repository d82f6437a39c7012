/* Bytes that are described rather than held: in memory, in a file, or a recipe over other blobs. */
#ifndef OPTIMIZER_IR_BLOB_H
#define OPTIMIZER_IR_BLOB_H

#include <stdbool.h>
#include <stdint.h>

#include "optimizer/base/arena.h"

/* Reading a recipe recurses once per level, with a buffer at each. */
#define RECIPE_MAX_DEPTH 6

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

/* Each part has `rows` rows, and row r of the result is row r of every part in turn. */
struct blob blob_join_rows(struct arena *arena, const struct blob *parts, size_t count,
                           uint64_t rows);

/* Of each of `rows` rows, the `size` bytes from `offset` on. */
struct blob blob_cut_rows(struct arena *arena, struct blob blob, uint64_t rows, uint64_t offset,
                          uint64_t size);

/* The transpose of a matrix that has `rows` rows of elements of at most 64 KiB each. */
struct blob blob_transpose(struct arena *arena, struct blob blob, uint64_t rows,
                           size_t element_bytes);

/* Fills `out` from any byte offset on. Several threads may call it at once, and it never raises. */
typedef enum status (*blob_compute_fn)(const void *state, uint64_t offset, uint8_t *out,
                                       size_t size, struct error *err);

/* `state` lives in the job's arena. `source_depth` is that of the deepest blob that it reads. */
struct blob blob_computed(struct arena *arena, uint64_t size, unsigned source_depth,
                          blob_compute_fn compute, const void *state);

/* Produces part of the blob. It never raises, so it may run after the job's trap is gone. */
MUST_CHECK enum status blob_read(const struct blob *blob, uint64_t offset, void *buffer,
                                 size_t size, struct error *err);

/* The same for a running job: a failure raises. */
void blob_load(struct trap *trap, const struct blob *blob, uint64_t offset, void *buffer,
               size_t size);

#endif
