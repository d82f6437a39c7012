#include "optimizer/weights/blocks.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "optimizer/weights/kernels.h"

/* So many outputs are worked on side by side. */
#define STRIPE 64

/* A matrix by input is read in longer pieces. */
#define WIDE_STRIPE 2048

#define READ_INPUTS 512

/* The extreme of a block goes to the lowest level, which has no twin above zero, or near it. */
static struct levels levels_of(const struct blocking *b)
{
    struct levels levels = b->bits == 4 ? (struct levels){-8, 7, -7.0F, -0.2F, 12, 8}
                                        : (struct levels){-128, 127, -126.0F, -0.7F, 4, 128};
    levels.zero = b->is_signed ? 0 : levels.zero;
    return levels;
}

static size_t code_bytes(const struct blocking *b)
{
    return b->is_signed ? b->block : b->block * b->bits / 8;
}

static uint64_t block_count(const struct blocking *b)
{
    return (b->matrix.inputs + b->block - 1) / b->block;
}

static struct panel part_of(struct panel panel, size_t row, size_t rows)
{
    return (struct panel){panel.numbers + row * panel.stride, panel.stride, rows, panel.columns};
}

static enum status read_by_output(const struct matrix *m, struct tile tile, struct panel panel,
                                  struct error *err)
{
    float *spare = malloc(tile.columns * READ_INPUTS * sizeof *spare);
    if (!spare)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    for (uint64_t done = 0; !status && done < tile.rows; done += READ_INPUTS) {
        struct tile stored = {tile.column, tile.columns, tile.row + done,
                              smaller(READ_INPUTS, tile.rows - done)};
        struct sheet to = {(void *)(panel.numbers + done * panel.stride),
                           panel.stride * sizeof(float)};
        status = blob_read_cells(&m->floats, m->inputs, sizeof(float), stored, spare, err);
        if (!status)
            best_kernels()->transpose((const void *)spare, stored.columns * sizeof(float), to,
                                      stored.rows, stored.columns, sizeof(float));
    }
    free(spare);
    return status;
}

/* A row for each input from `input` on, and a column for each output, with the factors applied. */
static enum status read_panel(const struct blocking *b, uint64_t input, uint64_t output,
                              struct panel panel, struct error *err)
{
    const struct matrix *m = &b->matrix;
    struct tile tile = {input, smaller(panel.rows, m->inputs - input), output, panel.columns};
    if (m->is_by_output
            ? read_by_output(m, tile, panel, err)
            : blob_read_cells(&m->floats, m->outputs, sizeof(float), tile, panel.numbers, err))
        return err->status;
    for (uint64_t row = 0; row < tile.rows; row++)
        best_kernels()->weigh(panel.numbers + row * panel.stride, m->input_factors[input + row],
                              b->output_factors + output, panel.columns);
    memset(panel.numbers + tile.rows * panel.stride, 0,
           (panel.rows - tile.rows) * panel.stride * sizeof(float));
    return STATUS_OK;
}

static void search_scales(const struct blocking *b, uint64_t input, const struct panel *block,
                          float *scales)
{
    struct levels levels = levels_of(b);
    struct panel filled = part_of(*block, 0, smaller(b->block, b->matrix.inputs - input));
    best_kernels()->search(&filled, b->importance + input, &levels, scales);
}

/* Writes block `index` of the outputs from `first` on, which is where the sheets start too. */
static void write_block(const struct blocking *b, const struct panel *block, const float *scales,
                        const struct sheet *outputs, size_t first, size_t index)
{
    struct levels levels = levels_of(b);
    size_t word_count = code_bytes(b) / sizeof(uint32_t);
    size_t rows = b->block / word_count;
    uint32_t words[BLOCK_MAX / 4][STRIPE];
    for (size_t i = 0; i < word_count; i++) {
        struct panel part = part_of(*block, i * rows, rows);
        best_kernels()->pack(&part, scales, &levels, words[i]);
    }
    struct sheet codes = outputs[0];
    codes.at += first * codes.stride + index * code_bytes(b);
    best_kernels()->transpose((const void *)words, sizeof *words, codes, word_count, block->columns,
                              sizeof(uint32_t));
    for (size_t i = 0; i < block->columns; i++)
        memcpy(outputs[1].at + (first + i) * outputs[1].stride + index * sizeof(float), &scales[i],
               sizeof(float));
}

static enum status make_plain(const struct transform *transform, struct tile tile,
                              const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    const struct blocking *b = transform->state;
    struct panel panel = {(void *)scratch, tile.rows, tile.columns * b->block, tile.rows};
    if (read_panel(b, tile.column * b->block, tile.row, panel, err))
        return err->status;
    for (size_t index = 0; index < tile.columns; index++) {
        for (size_t first = 0; first < tile.rows; first += STRIPE) {
            struct panel block = part_of(panel, index * b->block, b->block);
            block.numbers += first;
            block.columns = smaller(STRIPE, tile.rows - first);
            float scales[STRIPE];
            search_scales(b, (tile.column + index) * b->block, &block, scales);
            write_block(b, &block, scales, outputs, first, index);
        }
    }
    return STATUS_OK;
}

/* Moves each number to its level, and gives what it lost times `factor`. */
static void settle_row(const struct levels *levels, const float *scales, size_t count, float factor,
                       float *row, float *errors)
{
    for (size_t i = 0; i < count; i++) {
        float level = row[i] / scales[i];
        level = level > levels->least ? level : levels->least;
        level = level < levels->greatest ? level : levels->greatest;
        float settled = (level + ROUNDER - ROUNDER) * scales[i];
        errors[i] = (row[i] - settled) * factor;
        row[i] = settled;
    }
}

/* A row takes on the errors of the block's first `count` rows. `carry` has those rows of U. */
static void take_errors(const struct blocking *b, const float *carry, struct panel errors,
                        size_t count, uint64_t input, struct panel panel)
{
    float factors[BLOCK_MAX];
    for (size_t i = 0; i < count; i++)
        factors[i] = carry[i * b->matrix.inputs + input] * b->matrix.input_factors[input];
    errors.rows = count;
    best_kernels()->subtract(&errors, factors, panel.numbers + input * panel.stride);
}

static void carry_block(const struct blocking *b, const float *carry, uint64_t input,
                        struct panel panel, const float *scales)
{
    struct levels levels = levels_of(b);
    float numbers[BLOCK_MAX * STRIPE];
    struct panel errors = {numbers, STRIPE, 0, panel.columns};
    size_t count = smaller(b->block, b->matrix.inputs - input);
    for (size_t i = 0; i < count; i++) {
        uint64_t own = input + i;
        float pivot = carry[i * b->matrix.inputs + own] * b->matrix.input_factors[own];
        take_errors(b, carry, errors, i, own, panel);
        settle_row(&levels, scales, panel.columns, 1 / pivot, panel.numbers + own * panel.stride,
                   numbers + i * STRIPE);
    }
    for (uint64_t later = input + count; later < b->matrix.inputs; later++)
        take_errors(b, carry, errors, count, later, panel);
}

static enum status carry_stripe(const struct blocking *b, struct panel panel, float *carry,
                                const struct sheet *outputs, size_t first, struct error *err)
{
    uint64_t inputs = b->matrix.inputs;
    for (uint64_t input = 0; input < inputs; input += b->block) {
        struct panel block = part_of(panel, input, b->block);
        float scales[STRIPE];
        if (blob_read(&b->carry, input * inputs * sizeof(float), carry,
                      smaller(b->block, inputs - input) * inputs * sizeof(float), err))
            return err->status;
        search_scales(b, input, &block, scales);
        carry_block(b, carry, input, panel, scales);
        write_block(b, &block, scales, outputs, first, input / b->block);
    }
    return STATUS_OK;
}

/* A cell is a whole output. */
static enum status make_carried(const struct transform *transform, struct tile tile,
                                const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    (void)scratch;
    const struct blocking *b = transform->state;
    size_t rows = block_count(b) * b->block;
    float *numbers = malloc(rows * (STRIPE + b->block) * sizeof *numbers);
    if (!numbers)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    for (size_t first = 0; !status && first < tile.rows; first += STRIPE) {
        size_t columns = smaller(STRIPE, tile.rows - first);
        struct panel panel = {numbers, columns, rows, columns};
        status = read_panel(b, 0, tile.row + first, panel, err);
        if (!status)
            status = carry_stripe(b, panel, numbers + rows * STRIPE, outputs, first, err);
    }
    free(numbers);
    return status;
}

struct blocks blocks_describe(struct arena *arena, const struct blocking *b)
{
    uint64_t count = block_count(b);
    uint64_t in_cell = b->carry.size ? count : 1;
    bool is_wide = !b->carry.size && !b->matrix.is_by_output;
    struct blob outputs[2];
    transform_describe(
        arena,
        (struct transform){.make = b->carry.size ? make_carried : make_plain,
                           .state = arena_copy(arena, b, 1, sizeof *b),
                           .sources = &b->matrix.floats,
                           .source_count = 1,
                           .rows = b->matrix.outputs,
                           .columns = count / in_cell,
                           .output_count = 2,
                           .cell_bytes = {in_cell * code_bytes(b), in_cell * sizeof(float)},
                           .work_bytes = b->carry.size ? 0 : b->block * sizeof(float),
                           .band_rows = is_wide ? WIDE_STRIPE : STRIPE,
                           .is_costly = true,
                           .bound = b->peak},
        outputs);
    return (struct blocks){outputs[0], outputs[1], count};
}
