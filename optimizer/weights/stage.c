#include "optimizer/weights/stage.h"

#include "optimizer/base/bounds.h"

/* What one task makes and writes: what fits the cache, or more so that a band has long rows. */
#define TASK_BYTES ((uint64_t)512 << 10)
#define BAND_TASK_BYTES ((uint64_t)12 << 20)

static size_t cell_bytes(const struct transform *transform)
{
    size_t sum = transform->cell_bytes[0];
    for (size_t i = 1; i < transform->output_count; i++)
        sum += transform->cell_bytes[i];
    return sum;
}

static struct tile whole(const struct transform *transform)
{
    return (struct tile){0, transform->rows, 0, transform->columns};
}

static struct tile task_shape(const struct transform *transform)
{
    size_t cell = cell_bytes(transform);
    uint64_t band_bytes =
        smaller(transform->band_rows, transform->rows) * transform->columns * cell;
    uint64_t bytes = larger(TASK_BYTES, smaller(band_bytes, BAND_TASK_BYTES));
    return transform_fit(transform, whole(transform), bytes / cell);
}

void stage_place(struct weight_stage *stage, struct arena *arena, struct transform *transform,
                 uint64_t offset)
{
    struct placement *placement = LIST_PUSH(arena, &stage->placements);
    *placement = (struct placement){.transform = transform, .first_task = stage->task_count};
    for (size_t i = 0; i < transform->output_count; i++) {
        placement->offsets[i] = offset;
        offset += transform_size(transform, i);
        stage->size_bytes += transform_size(transform, i);
    }
    struct tile shape = task_shape(transform);
    stage->task_count += tile_count(whole(transform), shape);
    stage->buffer_bytes =
        larger(stage->buffer_bytes, shape.rows * shape.columns * cell_bytes(transform));
}

static const struct placement *placement_of(const struct weight_stage *stage, uint64_t task)
{
    size_t low = 0;
    for (size_t high = stage->placements.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(stage->placements.items[middle].first_task <= task ? &low : &high) = middle;
    }
    return &stage->placements.items[low];
}

struct target_file {
    const struct weight_stage *stage;
    int fd;
    uint64_t start;
};

static enum status write_sheet(const struct target_file *file, const struct placement *placement,
                               size_t output, struct tile tile, struct sheet sheet,
                               struct error *err)
{
    size_t cell = placement->transform->cell_bytes[output];
    uint64_t row_bytes = placement->transform->columns * cell;
    uint64_t first =
        file->start + placement->offsets[output] + tile.row * row_bytes + tile.column * cell;
    uint64_t rows_at_once = sheet.stride == row_bytes ? tile.rows : 1;
    for (uint64_t row = 0; row < tile.rows; row += rows_at_once) {
        if (task_write(file->fd, true, first + row * row_bytes, sheet.at + row * sheet.stride,
                       rows_at_once * sheet.stride, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status run_task(const void *state, uint64_t index, uint8_t *buffer, struct error *err)
{
    const struct target_file *file = state;
    const struct placement *placement = placement_of(file->stage, index);
    const struct transform *transform = placement->transform;
    struct tile tile =
        tile_at(whole(transform), task_shape(transform), index - placement->first_task);
    struct sheet sheets[OUTPUTS_MAX] = {0};
    for (size_t i = 0; i < transform->output_count; i++) {
        sheets[i] = (struct sheet){buffer, tile.columns * transform->cell_bytes[i]};
        buffer += tile.rows * sheets[i].stride;
    }
    enum status status = transform_make(transform, tile, sheets, err);
    for (size_t i = 0; !status && i < transform->output_count; i++)
        status = write_sheet(file, placement, i, tile, sheets[i], err);
    return status;
}

enum status stage_write(const struct weight_stage *stage, int fd, uint64_t start,
                        struct oversight *oversight, struct error *err)
{
    struct target_file file = {stage, fd, start};
    struct tasks tasks = {.run = run_task,
                          .state = &file,
                          .count = stage->task_count,
                          .size_bytes = stage->size_bytes,
                          .buffer_bytes = stage->buffer_bytes};
    return tasks_run(&tasks, oversight, err);
}

void stage_mark_spilled(const struct weight_stage *stage, int fd)
{
    for (size_t i = 0; i < stage->placements.count; i++) {
        const struct placement *placement = &stage->placements.items[i];
        struct transform *transform = placement->transform;
        transform->is_spilled = true;
        for (size_t j = 0; j < transform->output_count; j++)
            transform->spilled[j] =
                blob_of_file(fd, placement->offsets[j], transform_size(transform, j));
    }
}
