/* Finds the peaks of matrices, a patch at a time. */
#include <string.h>

#include "optimizer/base/bounds.h"
#include "optimizer/weights/kernels.h"
#include "optimizer/weights/matrix.h"

/* Both are even, so that no patch parts a pair. */
#define PATCH_COLUMNS ((uint64_t)16384)
#define READS_IN_PATCH 16

struct entry {
    struct survey *survey;
    atomic_uint_least32_t *bits; /* Of the peaks. A maximum is the same in any order. */
    uint64_t first_task;
};

struct entries {
    struct entry *items;
    size_t count;
};

struct buffer {
    float numbers[TILE_BYTES / sizeof(float)];
    uint32_t peaks[PATCH_COLUMNS];
};

static struct tile area_of(const struct matrix *m)
{
    return m->is_by_output ? (struct tile){0, m->outputs, 0, m->inputs}
                           : (struct tile){0, m->inputs, 0, m->outputs};
}

static struct tile read_shape(const struct matrix *m)
{
    uint64_t columns = smaller(area_of(m).columns, PATCH_COLUMNS);
    return (struct tile){0, TILE_BYTES / sizeof(float) / columns / 2 * 2, 0, columns};
}

static struct tile patch_shape(const struct matrix *m)
{
    struct tile shape = read_shape(m);
    shape.rows *= READS_IN_PATCH;
    return shape;
}

static void raise_to(atomic_uint_least32_t *peak, uint32_t bits)
{
    uint32_t seen = atomic_load_explicit(peak, memory_order_relaxed);
    while (seen < bits && !atomic_compare_exchange_weak(peak, &seen, bits))
        continue;
}

static void scan_outputs(const struct entry *entry, struct tile tile, const struct buffer *buffer)
{
    const float *factors = entry->survey->matrix.input_factors + tile.column;
    for (uint64_t row = 0; row < tile.rows; row++)
        raise_to(&entry->bits[tile.row + row],
                 best_kernels()->row_peak(buffer->numbers + row * tile.columns, factors,
                                          tile.columns, entry->survey->pairs));
}

static void scan_inputs(const struct survey *survey, struct tile tile, struct buffer *buffer)
{
    const float *factors = survey->matrix.input_factors + tile.row;
    for (uint64_t row = 0, taken = 0; row < tile.rows; row += taken) {
        taken = survey->pairs && row + 1 < tile.rows ? 2 : 1;
        const float *first = buffer->numbers + row * tile.columns;
        const float pair[] = {factors[row], taken == 2 ? factors[row + 1] : 0};
        best_kernels()->pair_peaks(first, first + (taken - 1) * tile.columns, pair, tile.columns,
                                   buffer->peaks);
    }
}

static const struct entry *entry_of(const struct entries *entries, uint64_t task)
{
    size_t low = 0;
    for (size_t high = entries->count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(entries->items[middle].first_task <= task ? &low : &high) = middle;
    }
    return &entries->items[low];
}

static enum status scan_patch(const void *state, uint64_t task, uint8_t *bytes, struct error *err)
{
    const struct entry *entry = entry_of(state, task);
    const struct matrix *m = &entry->survey->matrix;
    struct buffer *buffer = (void *)bytes;
    struct tile patch = tile_at(area_of(m), patch_shape(m), task - entry->first_task);
    memset(buffer->peaks, 0, patch.columns * sizeof *buffer->peaks);
    for (uint64_t i = 0; i < tile_count(patch, read_shape(m)); i++) {
        struct tile tile = tile_at(patch, read_shape(m), i);
        if (blob_read_cells(&m->floats, area_of(m).columns, sizeof(float), tile, buffer->numbers,
                            err))
            return err->status;
        if (m->is_by_output)
            scan_outputs(entry, tile, buffer);
        else
            scan_inputs(entry->survey, tile, buffer);
    }
    for (uint64_t i = 0; !m->is_by_output && i < patch.columns; i++)
        raise_to(&entry->bits[patch.column + i], buffer->peaks[i]);
    return STATUS_OK;
}

static void hand_over(struct arena *arena, const struct entry *entry)
{
    struct survey *survey = entry->survey;
    survey->peaks = NEW(arena, float, survey->matrix.outputs);
    for (uint64_t i = 0; i < survey->matrix.outputs; i++) {
        uint32_t bits = atomic_load_explicit(&entry->bits[i], memory_order_relaxed);
        memcpy(&survey->peaks[i], &bits, sizeof bits);
        if (survey->peaks[i] < LEAST_PEAK)
            survey->peaks[i] = LEAST_PEAK;
    }
}

void surveys_run(struct arena *arena, struct survey *const *surveys, size_t count,
                 const struct request *request)
{
    struct entries entries = {NEW(arena, struct entry, count), count};
    struct tasks tasks = {
        .run = scan_patch, .state = &entries, .buffer_bytes = sizeof(struct buffer)};
    for (size_t i = 0; i < count; i++) {
        const struct matrix *m = &surveys[i]->matrix;
        entries.items[i] =
            (struct entry){surveys[i], NEW(arena, atomic_uint_least32_t, m->outputs), tasks.count};
        tasks.count += tile_count(area_of(m), patch_shape(m));
        tasks.size_bytes += m->floats.size;
    }
    struct oversight oversight = {request, arena->trap, "scales", 0, tasks.size_bytes};
    trap_check(arena->trap, tasks_run(&tasks, &oversight, &arena->trap->error));
    for (size_t i = 0; i < count; i++)
        hand_over(arena, &entries.items[i]);
}
