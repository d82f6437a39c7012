#include "optimizer/weights/span.h"

#include "optimizer/base/bounds.h"
#include "optimizer/weights/kernels.h"

struct scan {
    struct trap *trap;
    float *numbers; /* Room for a tile. */
    struct span span;
};

static void scan_tiles(struct scan *scan, const struct blob *floats)
{
    struct transform grid = transform_over(floats, sizeof(float));
    struct tile area = {0, grid.rows, 0, grid.columns};
    struct tile shape = transform_fit(&grid, area, TILE_BYTES / sizeof(float));
    for (uint64_t i = 0; i < tile_count(area, shape); i++) {
        struct tile tile = tile_at(area, shape, i);
        struct error *err = &scan->trap->error;
        trap_check(scan->trap, trap_status(scan->trap, err));
        trap_check(scan->trap,
                   blob_read_cells(floats, grid.columns, sizeof(float), tile, scan->numbers, err));
        best_kernels()->widen(&scan->span, scan->numbers, tile.rows * tile.columns);
    }
}

/* The order does not matter, so what is only rearranged is read as it lies. */
static void scan_blob(struct scan *scan, const struct blob *floats)
{
    const struct transform *transform = blob_transform(floats);
    if (transform && transform->rearranges) {
        for (size_t i = 0; i < transform->source_count; i++)
            scan_blob(scan, &transform->sources[i]);
    } else if (transform && transform->bound > 0) {
        const float ends[] = {-transform->bound, transform->bound};
        best_kernels()->widen(&scan->span, ends, COUNT_OF(ends));
    } else if (floats->size) {
        scan_tiles(scan, floats);
    }
}

struct span blob_span(struct arena *scratch, const struct blob *floats)
{
    struct arena_mark mark = arena_mark(scratch);
    size_t count = smaller(floats->size, TILE_BYTES) / sizeof(float);
    struct scan scan = {.trap = scratch->trap, .numbers = NEW(scratch, float, count)};
    scan_blob(&scan, floats);
    arena_rewind(scratch, mark);
    return scan.span;
}
