#include "optimizer/ir/blob.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/smaller.h"

/* The most that one level of a recipe holds at a time. It fits the processor's cache. */
#define BAND_BYTES ((size_t)256 << 10)

/* Some bytes of each row of a source. */
struct strip {
    struct blob source;
    uint64_t stride, offset, width;
};

/*
 * What `compute` makes of `state`. Without that it is a matrix: strips side by side or, if
 * element_bytes is set, the transpose of the one strip.
 */
struct recipe {
    blob_compute_fn compute;
    const void *state;
    uint64_t row_bytes;
    size_t element_bytes;
    unsigned depth;
    size_t count;
    struct strip *strips;
};

struct blob blob_of_bytes(const void *bytes, uint64_t size)
{
    return (struct blob){.size = size, .bytes = bytes, .fd = -1};
}

struct blob blob_of_file(int fd, uint64_t offset, uint64_t size)
{
    return (struct blob){.size = size, .offset = offset, .fd = fd};
}

bool blob_is_file(const struct blob *blob)
{
    return !blob->bytes && !blob->recipe;
}

unsigned blob_depth(const struct blob *blob)
{
    return blob->recipe ? blob->recipe->depth : 0;
}

struct blob blob_slice(struct blob blob, uint64_t offset, uint64_t size)
{
    blob.offset += offset;
    blob.size = size;
    return blob;
}

static struct recipe *new_recipe(struct arena *arena, const struct blob *parts, size_t count,
                                 uint64_t rows)
{
    struct recipe *recipe = NEW(arena, struct recipe, 1);
    recipe->count = count;
    recipe->strips = NEW(arena, struct strip, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t width = parts[i].size / rows;
        recipe->strips[i] = (struct strip){parts[i], width, 0, width};
        recipe->row_bytes += width;
        if (blob_depth(&parts[i]) >= recipe->depth)
            recipe->depth = blob_depth(&parts[i]) + 1;
    }
    return recipe;
}

struct blob blob_join_rows(struct arena *arena, const struct blob *parts, size_t count,
                           uint64_t rows)
{
    const struct recipe *recipe = new_recipe(arena, parts, count, rows);
    return (struct blob){.size = rows * recipe->row_bytes, .recipe = recipe};
}

struct blob blob_cut_rows(struct arena *arena, struct blob blob, uint64_t rows, uint64_t offset,
                          uint64_t size)
{
    if (rows == 1 || size == blob.size / rows)
        return blob_slice(blob, offset, rows * size);
    struct recipe *recipe = new_recipe(arena, &blob, 1, rows);
    recipe->strips[0].offset = offset;
    recipe->strips[0].width = recipe->row_bytes = size;
    return (struct blob){.size = rows * size, .recipe = recipe};
}

struct blob blob_transpose(struct arena *arena, struct blob blob, uint64_t rows,
                           size_t element_bytes)
{
    struct recipe *recipe = new_recipe(arena, &blob, 1, rows);
    recipe->element_bytes = element_bytes;
    recipe->row_bytes = rows * element_bytes;
    return (struct blob){.size = blob.size, .recipe = recipe};
}

struct blob blob_computed(struct arena *arena, uint64_t size, unsigned source_depth,
                          blob_compute_fn compute, const void *state)
{
    struct recipe *recipe = NEW(arena, struct recipe, 1);
    *recipe = (struct recipe){.compute = compute, .state = state, .depth = source_depth + 1};
    return (struct blob){.size = size, .recipe = recipe};
}

static enum status read_file(int fd, uint64_t offset, uint8_t *out, size_t size, struct error *err)
{
    while (size) {
        ssize_t got = pread(fd, out, size, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_from_errno(err, "read the model");
        if (got == 0)
            return error_set(err, STATUS_IO, "an input file became shorter while it was in use");
        out += got;
        offset += (uint64_t)got;
        size -= (size_t)got;
    }
    return STATUS_OK;
}

/* A rectangle of a recipe's matrix, in rows and bytes, and where it goes. */
struct patch {
    uint64_t row, rows, start, width;
    uint8_t *out;
    uint64_t out_stride;
};

/* Copies a patch of a strip, a band of rows per read. */
static enum status read_strip(const struct strip *strip, struct patch patch, uint8_t *band,
                              struct error *err)
{
    /* Where most of each row is unwanted, a read per row costs less than the bytes between. */
    bool sparse = strip->stride > BAND_BYTES || strip->stride - patch.width > 2048;
    uint64_t step = sparse ? 1 : BAND_BYTES / strip->stride;
    for (uint64_t done = 0; done < patch.rows; done += step) {
        uint64_t rows = smaller(step, patch.rows - done);
        uint64_t at = (patch.row + done) * strip->stride + strip->offset + patch.start;
        uint8_t *out = patch.out + done * patch.out_stride;
        size_t size = (rows - 1) * strip->stride + patch.width;
        enum status status = blob_read(&strip->source, at, rows > 1 ? band : out, size, err);
        if (status)
            return status;
        for (uint64_t i = 0; rows > 1 && i < rows; i++)
            memcpy(out + i * patch.out_stride, band + i * strip->stride, patch.width);
    }
    return STATUS_OK;
}

static enum status read_joined(const struct recipe *recipe, struct patch patch, uint8_t *band,
                               struct error *err)
{
    enum status status = STATUS_OK;
    for (size_t i = 0; i < recipe->count && patch.width && !status; i++) {
        const struct strip *strip = &recipe->strips[i];
        if (patch.start >= strip->width) {
            patch.start -= strip->width;
            continue;
        }
        struct patch part = patch;
        part.width = smaller(patch.width, strip->width - patch.start);
        status = read_strip(strip, part, band, err);
        patch.out += part.width;
        patch.width -= part.width;
        patch.start = 0;
    }
    return status;
}

/* Sets `size` bytes of each of the patch's rows from consecutive elements. */
static void scatter(const uint8_t *from, size_t element, size_t size, struct patch patch)
{
    for (uint64_t row = 0; row < patch.rows; row++) {
        if (size == 4)
            memcpy(patch.out + row * patch.out_stride, from + row * element, 4);
        else
            memcpy(patch.out + row * patch.out_stride, from + row * element, size);
    }
}

/* The patch's columns are rows of the source. Its first and last element may be partial. */
static enum status read_transposed(const struct recipe *recipe, struct patch patch, uint8_t *band,
                                   struct error *err)
{
    size_t element = recipe->element_bytes;
    uint64_t end = patch.start + patch.width;
    struct patch source = {.start = patch.row * element, .width = patch.rows * element};
    source.out = band + BAND_BYTES;
    source.out_stride = source.width;
    for (uint64_t at = patch.start; at < end;) {
        source.row = at / element;
        source.rows = smaller(BAND_BYTES / source.width, (end - 1) / element + 1 - source.row);
        enum status status = read_strip(&recipe->strips[0], source, band, err);
        if (status)
            return status;
        for (uint64_t i = 0; i < source.rows; i++) {
            size_t size = smaller(element - at % element, end - at);
            scatter(source.out + i * source.width + at % element, element, size, patch);
            patch.out += size;
            at += size;
        }
    }
    return STATUS_OK;
}

static enum status read_recipe(const struct recipe *recipe, uint64_t offset, uint8_t *out,
                               size_t size, struct error *err)
{
    uint8_t *band = malloc(2 * BAND_BYTES);
    if (!band)
        return error_set(err, STATUS_INTERNAL, "the machine is out of memory");
    enum status status = STATUS_OK;
    uint64_t width = recipe->row_bytes;
    while (size && !status) {
        /* A partial row, or as many whole ones as a transposition can hold. */
        struct patch patch = {offset / width, 1, offset % width, 0, out, width};
        patch.width = smaller(size, width - patch.start);
        if (patch.width == width)
            patch.rows = smaller(size / width,
                                 BAND_BYTES / (recipe->element_bytes + !recipe->element_bytes));
        status = (recipe->element_bytes ? read_transposed : read_joined)(recipe, patch, band, err);
        offset += patch.rows * patch.width;
        out += patch.rows * patch.width;
        size -= patch.rows * patch.width;
    }
    free(band);
    return status;
}

enum status blob_read(const struct blob *blob, uint64_t offset, void *buffer, size_t size,
                      struct error *err)
{
    if (!size)
        return STATUS_OK;
    if (blob->recipe && blob->recipe->compute)
        return blob->recipe->compute(blob->recipe->state, blob->offset + offset, buffer, size, err);
    if (blob->recipe)
        return read_recipe(blob->recipe, blob->offset + offset, buffer, size, err);
    if (!blob->bytes)
        return read_file(blob->fd, blob->offset + offset, buffer, size, err);
    memcpy(buffer, blob->bytes + blob->offset + offset, size);
    return STATUS_OK;
}

void blob_load(struct trap *trap, const struct blob *blob, uint64_t offset, void *buffer,
               size_t size)
{
    trap_check(trap, blob_read(blob, offset, buffer, size, &trap->error));
}
