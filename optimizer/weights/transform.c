#include "optimizer/weights/transform.h"

#include <stdlib.h>

#include "optimizer/base/bounds.h"

/* Tiles start at multiples of so many cells, where kernels and a source's elements start too. */
#define GRAIN 16

static void inherit(struct transform *transform, const struct blob *source)
{
    if (blob_depth(source) >= transform->depth)
        transform->depth = blob_depth(source) + 1;
    if (!source->recipe)
        return;
    const struct transform *inner = source->recipe->transform;
    transform->is_costly |= inner->is_costly;
    if (!transform->band_rows && inner->rows == transform->rows)
        transform->band_rows = inner->band_rows;
}

void transform_describe(struct arena *arena, struct transform transform, struct blob *outputs)
{
    transform.sources =
        arena_copy(arena, transform.sources, transform.source_count, sizeof *transform.sources);
    for (size_t i = 0; i < transform.source_count; i++)
        inherit(&transform, &transform.sources[i]);
    struct transform *kept = arena_copy(arena, &transform, 1, sizeof transform);
    struct recipe *recipes = NEW(arena, struct recipe, transform.output_count);
    for (size_t i = 0; i < transform.output_count; i++) {
        recipes[i] = (struct recipe){kept, i};
        outputs[i] = (struct blob){.size = transform_size(kept, i), .recipe = &recipes[i]};
    }
}

struct transform transform_over(const struct blob *source, size_t cell_bytes)
{
    const struct transform *inner = blob_transform(source);
    bool has_rows = inner && inner->band_rows && source->size / inner->rows % cell_bytes == 0;
    uint64_t rows = has_rows ? inner->rows : 1;
    return (struct transform){.sources = source,
                              .source_count = 1,
                              .rows = rows,
                              .columns = source->size / rows / cell_bytes,
                              .output_count = 1,
                              .cell_bytes = {cell_bytes},
                              .work_bytes = cell_bytes,
                              .band_rows = has_rows ? inner->band_rows : 0};
}

uint64_t transform_size(const struct transform *transform, size_t output)
{
    return transform->rows * transform->columns * transform->cell_bytes[output];
}

struct transform *blob_transform(const struct blob *blob)
{
    const struct recipe *recipe = blob->recipe;
    bool is_whole = recipe && blob->size == transform_size(recipe->transform, recipe->output);
    return is_whole ? recipe->transform : NULL;
}

static uint64_t to_grain(uint64_t wanted, uint64_t all)
{
    if (wanted >= all)
        return all;
    return wanted > GRAIN ? wanted - wanted % GRAIN : larger(wanted, 1);
}

struct tile transform_fit(const struct transform *transform, struct tile area, uint64_t cells)
{
    uint64_t rows = larger(smaller(transform->band_rows, cells), cells / area.columns);
    area.rows = to_grain(rows, area.rows);
    area.columns = to_grain(cells / area.rows, area.columns);
    return area;
}

static uint64_t steps(uint64_t length, uint64_t step)
{
    return (length + step - 1) / step;
}

uint64_t tile_count(struct tile area, struct tile shape)
{
    return steps(area.rows, shape.rows) * steps(area.columns, shape.columns);
}

struct tile tile_at(struct tile area, struct tile shape, uint64_t index)
{
    uint64_t across = steps(area.columns, shape.columns);
    uint64_t row = index / across * shape.rows;
    uint64_t column = index % across * shape.columns;
    return (struct tile){area.row + row, smaller(shape.rows, area.rows - row), area.column + column,
                         smaller(shape.columns, area.columns - column)};
}

/* Dropped outputs are made all the same, one after another at `spare`. */
static void aim(const struct transform *transform, struct tile area, struct tile tile,
                const struct sheet *outputs, uint8_t *spare, struct sheet *aimed)
{
    for (size_t i = 0; i < transform->output_count; i++) {
        size_t cell = transform->cell_bytes[i];
        if (outputs[i].at) {
            aimed[i] = outputs[i];
            aimed[i].at +=
                (tile.row - area.row) * outputs[i].stride + (tile.column - area.column) * cell;
        } else {
            aimed[i] = (struct sheet){spare, tile.columns * cell};
            spare += tile.rows * tile.columns * cell;
        }
    }
}

enum status transform_make(const struct transform *transform, struct tile area,
                           const struct sheet *outputs, struct error *err)
{
    size_t held = transform->work_bytes;
    for (size_t i = 0; i < transform->output_count; i++)
        held += outputs[i].at ? 0 : transform->cell_bytes[i];
    /* One that holds nothing only passes tiles on, and its sources cut them as they need. */
    if (!held)
        return transform->make(transform, area, outputs, NULL, err);
    struct tile shape = transform_fit(transform, area, TILE_BYTES / held);
    uint8_t *scratch = malloc(shape.rows * shape.columns * held);
    if (!scratch)
        return error_no_memory(err);
    uint8_t *spare = scratch + shape.rows * shape.columns * transform->work_bytes;
    enum status status = STATUS_OK;
    for (uint64_t i = 0; !status && i < tile_count(area, shape); i++) {
        struct tile tile = tile_at(area, shape, i);
        struct sheet aimed[OUTPUTS_MAX];
        aim(transform, area, tile, outputs, spare, aimed);
        status = transform->make(transform, tile, aimed, scratch, err);
    }
    free(scratch);
    return status;
}
