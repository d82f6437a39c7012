/*
 * A transform describes new weights in terms of old ones. Its outputs are row-major matrices of
 * cells, all with the same rows and columns, and it can make any tile of them by itself. A cell is
 * the least that it can make: an element, a block that shares a scale, a convolution's filter.
 */
#ifndef OPTIMIZER_WEIGHTS_TRANSFORM_H
#define OPTIMIZER_WEIGHTS_TRANSFORM_H

#include "optimizer/weights/blob.h"

#define OUTPUTS_MAX 3

/* The most that a transform is asked for at once, unless one cell is more. It fits the cache. */
#define TILE_BYTES ((uint64_t)256 << 10)

struct tile {
    uint64_t row, rows, column, columns;
};

/* Where a tile goes: its first cell, which need not be aligned, and the bytes from row to row. */
struct sheet {
    uint8_t *at;
    uint64_t stride;
};

struct transform;

/* Several threads may call it at once. It never raises. `scratch` has `work_bytes` for each cell.
 */
typedef enum status (*make_fn)(const struct transform *transform, struct tile tile,
                               const struct sheet *outputs, uint8_t *scratch, struct error *err);

/* What it points to lives in the job's arena. */
struct transform {
    make_fn make;
    const void *state;
    const struct blob *sources;
    size_t source_count;
    uint64_t rows, columns;
    size_t output_count;
    size_t cell_bytes[OUTPUTS_MAX];
    size_t work_bytes;
    uint64_t band_rows; /* A tile with fewer rows would read its sources in small pieces. */
    bool is_costly;     /* Much slower than a copy, so it is not for every reader to repeat. */
    bool rearranges;    /* Its output has each element of its sources, and no other. */
    float bound;        /* If not 0, its floats are no larger, which spares making them to see. */
    /* The rest is not the author's to set. */
    unsigned depth;
    bool is_spilled;
    struct blob spilled[OUTPUTS_MAX];
};

struct recipe {
    struct transform *transform;
    size_t output;
};

/*
 * Fills `outputs`. The transform becomes costly if a source is, and takes over the band of a
 * source that has the same rows.
 */
void transform_describe(struct arena *arena, struct transform transform, struct blob *outputs);

/*
 * The start of a transform that makes each cell from the next `cell_bytes` of one source, which it
 * holds meanwhile. It keeps the source's rows where it can, so that tiles pass through.
 */
struct transform transform_over(const struct blob *source, size_t cell_bytes);

uint64_t transform_size(const struct transform *transform, size_t output);

/* The transform of which the blob is a whole output, or NULL. */
struct transform *blob_transform(const struct blob *blob);

/* The largest tile of at most `cells` cells within `area` that the transform makes efficiently. */
struct tile transform_fit(const struct transform *transform, struct tile area, uint64_t cells);

/* How many tiles of that shape cover the area, and one of them, counted row by row. */
uint64_t tile_count(struct tile area, struct tile shape);
struct tile tile_at(struct tile area, struct tile shape, uint64_t index);

/* Makes an area of any size. An output whose sheet is at NULL is dropped. */
MUST_CHECK enum status transform_make(const struct transform *transform, struct tile area,
                                      const struct sheet *outputs, struct error *err);

/* Produces a rectangle of a blob that has rows of `row_bytes`. Its columns are bytes. */
MUST_CHECK enum status blob_read_tile(const struct blob *blob, uint64_t row_bytes, struct tile tile,
                                      struct sheet out, struct error *err);

/* The same for rows of `columns` cells, into a buffer with no gaps. */
MUST_CHECK enum status blob_read_cells(const struct blob *blob, uint64_t columns, size_t cell_bytes,
                                       struct tile tile, void *buffer, struct error *err);

#endif
