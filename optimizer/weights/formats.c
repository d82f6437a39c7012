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

/* For a transform that turns a row of cells into as many of another size. */
struct recoding {
    void (*recode)(const uint8_t *from, uint8_t *to, size_t count);
};

static enum status make_recoded(const struct transform *transform, struct tile tile,
                                const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    const struct recoding *recoding = transform->state;
    size_t cell = transform->work_bytes;
    if (blob_read_cells(transform->sources, transform->columns, cell, tile, scratch, err))
        return err->status;
    for (uint64_t row = 0; row < tile.rows; row++)
        recoding->recode(scratch + row * tile.columns * cell, outputs->at + row * outputs->stride,
                         tile.columns);
    return STATUS_OK;
}

static struct blob recode_pairs(struct arena *arena, struct blob source, struct recoding recoding,
                                size_t cell_bytes)
{
    struct transform transform = transform_over(&source, 2);
    transform.make = make_recoded;
    transform.state = arena_copy(arena, &recoding, 1, sizeof recoding);
    transform.cell_bytes[0] = cell_bytes;
    struct blob recoded;
    transform_describe(arena, transform, &recoded);
    return recoded;
}

struct blob blob_unhalve(struct arena *arena, struct blob halves)
{
    return recode_pairs(arena, halves, (struct recoding){best_kernels()->unhalve}, sizeof(float));
}

static void join_nibbles(const uint8_t *from, uint8_t *to, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = (uint8_t)((from[2 * i] & 0xf) | from[2 * i + 1] << 4);
}

struct blob blob_to_nibbles(struct arena *arena, struct blob bytes)
{
    return recode_pairs(arena, bytes, (struct recoding){join_nibbles}, 1);
}
