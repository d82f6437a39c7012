#include "optimizer/weights/rearrange.h"

#include "optimizer/base/bounds.h"
#include "optimizer/weights/kernels.h"

/* A transposition reads at least so much of a source's row at a time. */
#define RUN_BYTES 2048

static struct blob describe(struct arena *arena, struct transform transform)
{
    struct blob output;
    transform.output_count = 1;
    transform_describe(arena, transform, &output);
    return output;
}

static enum status make_joined(const struct transform *transform, struct tile tile,
                               const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    (void)scratch;
    struct sheet out = outputs[0];
    for (const struct blob *part = transform->sources; tile.columns; part++) {
        uint64_t width = part->size / transform->rows;
        if (tile.column >= width) {
            tile.column -= width;
            continue;
        }
        struct tile own = tile;
        own.columns = smaller(tile.columns, width - tile.column);
        if (blob_read_tile(part, width, own, out, err))
            return err->status;
        out.at += own.columns;
        tile.columns -= own.columns;
        tile.column = 0;
    }
    return STATUS_OK;
}

struct blob blob_join_rows(struct arena *arena, const struct blob *parts, size_t count,
                           uint64_t rows)
{
    struct transform join = {.make = make_joined,
                             .sources = parts,
                             .source_count = count,
                             .rows = rows,
                             .cell_bytes = {1},
                             .rearranges = true};
    for (size_t i = 0; i < count; i++)
        join.columns += parts[i].size / rows;
    return describe(arena, join);
}

/* Of every `period` bytes, the `size` from `offset` on. */
struct cut {
    uint64_t period, offset, size;
};

static enum status make_cut(const struct transform *transform, struct tile tile,
                            const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    (void)scratch;
    const struct cut *cut = transform->state;
    struct sheet out = outputs[0];
    while (tile.columns) {
        uint64_t skipped = tile.column % cut->size;
        struct tile own = {tile.row, tile.rows,
                           tile.column / cut->size * cut->period + cut->offset + skipped,
                           smaller(tile.columns, cut->size - skipped)};
        if (blob_read_tile(transform->sources, transform->sources->size / transform->rows, own, out,
                           err))
            return err->status;
        out.at += own.columns;
        tile.column += own.columns;
        tile.columns -= own.columns;
    }
    return STATUS_OK;
}

struct blob blob_cut_rows(struct arena *arena, struct blob blob, uint64_t rows, uint64_t offset,
                          uint64_t size)
{
    if (rows == 1 || size == blob.size / rows)
        return blob_slice(blob, offset, rows * size);
    /* Several cuts from each of a transposition's own rows let its tiles pass through. */
    uint64_t own_rows = transform_over(&blob, blob.size / rows).rows;
    if (own_rows == 1)
        own_rows = rows;
    struct cut cut = {blob.size / rows, offset, size};
    return describe(arena, (struct transform){.make = make_cut,
                                              .state = arena_copy(arena, &cut, 1, sizeof cut),
                                              .sources = &blob,
                                              .source_count = 1,
                                              .rows = own_rows,
                                              .columns = rows / own_rows * size,
                                              .cell_bytes = {1}});
}

static enum status make_transposed(const struct transform *transform, struct tile tile,
                                   const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    size_t element = transform->work_bytes;
    struct tile source = {tile.column, tile.columns, tile.row, tile.rows};
    if (blob_read_cells(transform->sources, transform->rows, element, source, scratch, err))
        return err->status;
    best_kernels()->transpose(scratch, source.columns * element, outputs[0], source.rows,
                              source.columns, element);
    return STATUS_OK;
}

struct blob blob_transpose(struct arena *arena, struct blob blob, uint64_t rows,
                           size_t element_bytes)
{
    if (!blob.size)
        return blob;
    return describe(arena, (struct transform){.make = make_transposed,
                                              .sources = &blob,
                                              .source_count = 1,
                                              .rows = blob.size / rows / element_bytes,
                                              .columns = rows,
                                              .cell_bytes = {element_bytes},
                                              .work_bytes = element_bytes,
                                              .band_rows = larger(RUN_BYTES / element_bytes, 1),
                                              .is_costly = true,
                                              .rearranges = true});
}

struct small_matrix {
    size_t rows, columns, element_bytes;
};

static enum status make_each_transposed(const struct transform *transform, struct tile tile,
                                        const struct sheet *outputs, uint8_t *scratch,
                                        struct error *err)
{
    const struct small_matrix *m = transform->state;
    size_t cell = transform->work_bytes;
    if (blob_read_cells(transform->sources, transform->columns, cell, tile, scratch, err))
        return err->status;
    for (uint64_t i = 0; i < tile.rows * tile.columns; i++) {
        uint8_t *to = outputs->at + i / tile.columns * outputs->stride + i % tile.columns * cell;
        best_kernels()->transpose(scratch + i * cell, m->columns * m->element_bytes,
                                  (struct sheet){to, m->rows * m->element_bytes}, m->rows,
                                  m->columns, m->element_bytes);
    }
    return STATUS_OK;
}

struct blob blob_transpose_each(struct arena *arena, struct blob blob, size_t rows, size_t columns,
                                size_t element_bytes)
{
    if (rows <= 1 || columns <= 1)
        return blob;
    struct small_matrix matrix = {rows, columns, element_bytes};
    struct transform transform = transform_over(&blob, rows * columns * element_bytes);
    transform.make = make_each_transposed;
    transform.state = arena_copy(arena, &matrix, 1, sizeof matrix);
    transform.is_costly = transform.rearranges = true;
    return describe(arena, transform);
}
