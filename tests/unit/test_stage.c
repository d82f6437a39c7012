#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "optimizer/io/plan.h"
#include "optimizer/weights/channels.h"
#include "optimizer/weights/formats.h"
#include "optimizer/weights/kernels.h"
#include "optimizer/weights/rearrange.h"
#include "server/cli/crew.h"
#include "tests/unit/support.h"

TestSuite(stage, .fini = free_arena, .timeout = 120);

static struct error err;
static int spills;

static enum status open_spill(void *context, int *fd, struct error *unused)
{
    (void)context, (void)unused;
    spills++;
    *fd = memfd_create("spill", 0);
    return STATUS_OK;
}

/* Element i is the number i, which float32 holds exactly. */
static struct blob counting(size_t count)
{
    float *numbers = NEW(&arena, float, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (float)i;
    int fd = memfd_create("source", 0);
    cr_assert_eq(pwrite(fd, numbers, count * 4, 3), (ssize_t)(count * 4));
    return blob_of_file(fd, 3, count * 4);
}

static uint64_t bytes_read_so_far(void)
{
    char line[64];
    FILE *io = fopen("/proc/self/io", "r");
    cr_assert(io && fgets(line, sizeof line, io));
    fclose(io);
    return strtoull(line + strlen("rchar:"), NULL, 10);
}

/* The blobs one after another, each behind a byte that puts it at an odd place. */
static struct plan plan_of(const struct blob *blobs, size_t count)
{
    struct plan plan = {.arena = &arena};
    for (size_t i = 0; i < count; i++) {
        *plan_add_bytes(&plan, 1) = 7;
        plan_add_blob(&plan, blobs[i]);
    }
    return plan;
}

static void spill(const struct plan *plan)
{
    int fd = -1;
    struct request request = {.crew = crew_of_all_cores(), .open_spill = open_spill};
    plans_spill(plan, 1, &request, &fd);
}

static void assert_writes(struct plan *plan, const void *wanted)
{
    struct request request = {.crew = crew_of_all_cores()};
    int fd = memfd_create("result", 0);
    plan_stage_pending(plan);
    cr_assert_eq(plan_write(plan, fd, &request, &err), STATUS_OK, "%s", err.message);
    uint8_t *got = mmap(NULL, plan->size, PROT_READ, MAP_PRIVATE, fd, 0);
    cr_assert(got[0] == 7 && memcmp(got + 1, wanted, plan->size - 1) == 0);
    munmap(got, plan->size);
    close(fd);
}

/* Straight into a file and then through a spill file, reading the source about once for each. */
static void assert_makes(struct blob blob, const void *wanted, uint64_t source_bytes)
{
    uint64_t start = bytes_read_so_far();
    struct plan direct = plan_of(&blob, 1);
    assert_writes(&direct, wanted);
    struct plan spilled = plan_of(&blob, 1);
    spill(&spilled);
    cr_assert(blob.recipe->transform->is_spilled);
    assert_writes(&spilled, wanted);
    cr_assert_leq(bytes_read_so_far() - start, 2 * source_bytes * 9 / 8 + blob.size);
}

Test(stage, a_transposition_reads_its_source_once)
{
    static const size_t shapes[][2] = {{6400, 613}, {900, 4200}, {3, 750001}, {750001, 3}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        size_t rows = shapes[i][0];
        size_t columns = shapes[i][1];
        float *wanted = NEW(&arena, float, rows *columns);
        for (size_t at = 0; at < rows * columns; at++)
            wanted[at % columns * rows + at / columns] = (float)at;
        struct blob source = counting(rows * columns);
        /* Rows with a short gap are read whole, which may be once for each band. */
        assert_makes(blob_transpose(&arena, source, rows, 4), wanted,
                     columns == 613 ? 2 * source.size : source.size);
        free_arena();
    }
}

/* A stored [heads, 3, head, width] becomes [width, 3, heads, head] in float16. */
Test(stage, tiles_pass_through_cuts_joins_and_formats)
{
    const size_t width = 1536;
    const size_t heads = 20;
    const size_t head = 50;
    const size_t count = 3 * heads * head * width;
    struct blob source = counting(count);
    struct blob matrix = blob_transpose(&arena, source, 3 * heads * head, 4);
    struct blob parts[3];
    for (size_t i = 0; i < 3; i++)
        parts[i] = blob_cut_rows(&arena, matrix, width * heads, i * head * 4, head * 4);
    struct blob joined = blob_join_rows(&arena, parts, 3, width);
    const double factor = 1e-3;
    struct channels all = {joined, DTYPE_F32, {1, 1, 1, count}};
    struct blob halves;
    blob_encode(&arena, channels_scale(&arena, &all, &factor), &formats[FORMAT_FLOAT16], 0,
                &halves);

    uint8_t *wanted = NEW(&arena, uint8_t, 2 * count);
    for (size_t at = 0; at < count; at++) {
        size_t row = at / width;
        size_t column = (row / head % 3 * heads + row / head / 3) * head + row % head;
        float number = (float)((double)at * factor);
        portable_kernels.halve(&number, wanted + 2 * (at % width * 3 * heads * head + column), 1,
                               0);
    }
    assert_makes(halves, wanted, source.size);
    struct span span = blob_span(&arena, &parts[1]);
    cr_assert_eq(span.greatest, (float)(count - head * width - 1));
}

Test(stage, each_small_matrix_is_transposed)
{
    const size_t rows = 37;
    const size_t columns = 9;
    const size_t count = 7001 * rows * columns;
    float *wanted = NEW(&arena, float, count);
    for (size_t at = 0; at < count; at++) {
        size_t inner = at % (rows * columns);
        wanted[at - inner + inner % columns * rows + inner / columns] = (float)at;
    }
    struct blob source = counting(count);
    assert_makes(blob_transpose_each(&arena, source, rows, columns, 4), wanted, source.size);
}

#define BLOCK ((size_t)32)
static atomic_size_t encoded_blocks;

/* A block's first number, and how far each is above it. */
static void encode_steps(const float *from, size_t blocks, float floor, uint8_t *const *to)
{
    (void)floor;
    for (size_t i = 0; i < blocks * BLOCK; i++)
        to[0][i] = (uint8_t)(from[i] - from[i - i % BLOCK]);
    for (size_t i = 0; i < blocks; i++)
        memcpy(to[1] + 4 * i, &from[i * BLOCK], 4);
    atomic_fetch_add(&encoded_blocks, blocks);
}

static void assert_holds_steps(const struct blob *tensors, size_t blocks)
{
    uint8_t *steps = NEW(&arena, uint8_t, tensors[0].size);
    float *firsts = NEW(&arena, float, blocks);
    blob_load(&trap, &tensors[0], 0, steps, blocks * BLOCK);
    blob_load(&trap, &tensors[1], 0, firsts, blocks * 4);
    size_t wrong = 0;
    for (size_t i = 0; i < blocks * BLOCK; i++)
        wrong += firsts[i / BLOCK] + (float)steps[i] != (float)i;
    cr_assert_eq(wrong, 0);
}

Test(stage, several_tensors_come_from_one_read)
{
    static const struct format steps = {BLOCK, 2, {BLOCK, 4}, true, encode_steps};
    const size_t blocks = 40001;
    struct blob tensors[2];
    blob_encode(&arena, counting(blocks * BLOCK), &steps, 0, tensors);
    assert_holds_steps(tensors, blocks);

    encoded_blocks = 0;
    struct plan plan = plan_of(tensors, 2);
    spill(&plan);
    assert_holds_steps(tensors, blocks);
    cr_assert_eq(encoded_blocks, blocks);
}

Test(stage, what_is_cheap_or_small_gets_no_file)
{
    struct blob blobs[2];
    blob_encode(&arena, counting(1 << 20), &formats[FORMAT_FLOAT16], 0, &blobs[0]);
    blobs[1] = blob_transpose(&arena, counting(1 << 10), 4, 4);
    struct plan plan = plan_of(blobs, 2);
    spill(&plan);
    cr_assert_eq(spills, 0);
}
