/* Transforms that move elements and change none. */
#ifndef OPTIMIZER_WEIGHTS_REARRANGE_H
#define OPTIMIZER_WEIGHTS_REARRANGE_H

#include "optimizer/weights/blob.h"

/* Each part has `rows` rows, and row r of the result is row r of every part in turn. */
struct blob blob_join_rows(struct arena *arena, const struct blob *parts, size_t count,
                           uint64_t rows);

/* Of each of `rows` rows, the `size` bytes from `offset` on. */
struct blob blob_cut_rows(struct arena *arena, struct blob blob, uint64_t rows, uint64_t offset,
                          uint64_t size);

/* The transpose of a matrix that has `rows` rows. */
struct blob blob_transpose(struct arena *arena, struct blob blob, uint64_t rows,
                           size_t element_bytes);

/* The transpose of each in a run of small matrices, which are held whole. */
struct blob blob_transpose_each(struct arena *arena, struct blob blob, size_t rows, size_t columns,
                                size_t element_bytes);

#endif
