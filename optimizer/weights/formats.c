#include "optimizer/weights/formats.h"

#include <string.h>

#include "optimizer/weights/kernels.h"

static void encode_halves(const float *from, size_t blocks, float floor, uint8_t *const *to)
{
    best_kernels()->halve(from, to[0], blocks, floor);
}

const struct format formats[FORMAT_COUNT] = {
    [FORMAT_FLOAT16] = {.block = 1, .tensor_count = 1, .block_bytes = {2}, .encode = encode_halves},
};

struct encoding {
    const struct format *format;
    float floor;
};

static enum status make_encoded(const struct transform *transform, struct tile tile,
                                const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    const struct encoding *encoding = transform->state;
    size_t cell = transform->work_bytes;
    if (blob_read_cells(transform->sources, transform->columns, cell, tile, scratch, err))
        return err->status;
    for (uint64_t row = 0; row < tile.rows; row++) {
        uint8_t *to[OUTPUTS_MAX];
        for (size_t i = 0; i < transform->output_count; i++)
            to[i] = outputs[i].at + row * outputs[i].stride;
        encoding->format->encode((const void *)(scratch + row * tile.columns * cell), tile.columns,
                                 encoding->floor, to);
    }
    return STATUS_OK;
}

void blob_encode(struct arena *arena, struct blob floats, const struct format *format, float floor,
                 struct blob *tensors)
{
    struct transform transform = transform_over(&floats, format->block * sizeof(float));
    transform.make = make_encoded;
    transform.state =
        arena_copy(arena, &(struct encoding){format, floor}, 1, sizeof(struct encoding));
    transform.output_count = format->tensor_count;
    memcpy(transform.cell_bytes, format->block_bytes, sizeof transform.cell_bytes);
    transform.is_costly = format->is_costly;
    transform_describe(arena, transform, tensors);
}
