#include "optimizer/weights/blob.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "optimizer/weights/transform.h"

/* Reading so many unwanted bytes of a file costs about as much as one more call. */
#define GAP_BYTES 2048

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
    return blob->recipe ? blob->recipe->transform->depth : 0;
}

struct blob blob_slice(struct blob blob, uint64_t offset, uint64_t size)
{
    blob.offset += offset;
    blob.size = size;
    return blob;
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

static enum status make_one(const struct recipe *recipe, struct tile area, struct sheet out,
                            struct error *err)
{
    struct sheet outputs[OUTPUTS_MAX] = {0};
    outputs[recipe->output] = out;
    return transform_make(recipe->transform, area, outputs, err);
}

static enum status read_part_of_cell(const struct recipe *recipe, struct tile cell, size_t skipped,
                                     uint8_t *out, size_t size, struct error *err)
{
    size_t cell_bytes = recipe->transform->cell_bytes[recipe->output];
    uint8_t *whole = malloc(cell_bytes);
    if (!whole)
        return error_no_memory(err);
    enum status status = make_one(recipe, cell, (struct sheet){whole, cell_bytes}, err);
    if (!status)
        memcpy(out, whole + skipped, size);
    free(whole);
    return status;
}

/* In the middle are whole rows, around them whole cells, and at the ends parts of a cell. */
static enum status read_recipe(const struct recipe *recipe, uint64_t offset, uint8_t *out,
                               size_t size, struct error *err)
{
    uint64_t columns = recipe->transform->columns;
    size_t cell = recipe->transform->cell_bytes[recipe->output];
    enum status status = STATUS_OK;
    for (size_t done = 0; size && !status; offset += done, out += done, size -= done) {
        struct tile area = {offset / cell / columns, 1, offset / cell % columns, 1};
        if (offset % cell || size < cell) {
            done = smaller(size, cell - offset % cell);
            status = read_part_of_cell(recipe, area, offset % cell, out, done, err);
            continue;
        }
        area.columns = smaller(size / cell, columns - area.column);
        if (area.columns == columns)
            area.rows = size / cell / columns;
        done = area.rows * area.columns * cell;
        status = make_one(recipe, area, (struct sheet){out, columns * cell}, err);
    }
    return status;
}

enum status blob_read(const struct blob *blob, uint64_t offset, void *buffer, size_t size,
                      struct error *err)
{
    const struct recipe *recipe = blob->recipe;
    offset += blob->offset;
    if (!size)
        return STATUS_OK;
    if (recipe && recipe->transform->is_spilled)
        return blob_read(&recipe->transform->spilled[recipe->output], offset, buffer, size, err);
    if (recipe)
        return read_recipe(recipe, offset, buffer, size, err);
    if (!blob->bytes)
        return read_file(blob->fd, offset, buffer, size, err);
    memcpy(buffer, blob->bytes + offset, size);
    return STATUS_OK;
}

void blob_load(struct trap *trap, const struct blob *blob, uint64_t offset, void *buffer,
               size_t size)
{
    trap_check(trap, blob_read(blob, offset, buffer, size, &trap->error));
}

/* Reads several rows at once with all that lies between them, and keeps the tile's columns. */
static enum status read_bands(const struct blob *blob, uint64_t row_bytes, struct tile tile,
                              struct sheet out, struct error *err)
{
    uint64_t step = smaller(TILE_BYTES / row_bytes, tile.rows);
    uint8_t *band = malloc(step * row_bytes);
    if (!band)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    for (uint64_t done = 0; !status && done < tile.rows; done += step) {
        uint64_t rows = smaller(step, tile.rows - done);
        status = blob_read(blob, (tile.row + done) * row_bytes + tile.column, band,
                           (rows - 1) * row_bytes + tile.columns, err);
        for (uint64_t i = 0; !status && i < rows; i++)
            memcpy(out.at + (done + i) * out.stride, band + i * row_bytes, tile.columns);
    }
    free(band);
    return status;
}

static bool is_tile_of_recipe(const struct blob *blob, uint64_t row_bytes, struct tile tile)
{
    if (!blob->recipe || blob->recipe->transform->is_spilled)
        return false;
    size_t cell = blob->recipe->transform->cell_bytes[blob->recipe->output];
    return row_bytes == blob->recipe->transform->columns * cell && blob->offset % row_bytes == 0 &&
           tile.column % cell == 0 && tile.columns % cell == 0;
}

enum status blob_read_tile(const struct blob *blob, uint64_t row_bytes, struct tile tile,
                           struct sheet out, struct error *err)
{
    if (is_tile_of_recipe(blob, row_bytes, tile)) {
        size_t cell = blob->recipe->transform->cell_bytes[blob->recipe->output];
        struct tile area = {blob->offset / row_bytes + tile.row, tile.rows, tile.column / cell,
                            tile.columns / cell};
        return make_one(blob->recipe, area, out, err);
    }
    uint64_t first = tile.row * row_bytes + tile.column;
    if (tile.columns == row_bytes && out.stride == row_bytes)
        return blob_read(blob, first, out.at, tile.rows * row_bytes, err);
    bool is_dense = blob->recipe || row_bytes - tile.columns <= GAP_BYTES;
    if (is_dense && tile.rows > 1 && 2 * row_bytes <= TILE_BYTES)
        return read_bands(blob, row_bytes, tile, out, err);
    enum status status = STATUS_OK;
    for (uint64_t i = 0; !status && i < tile.rows; i++)
        status = blob_read(blob, first + i * row_bytes, out.at + i * out.stride, tile.columns, err);
    return status;
}

enum status blob_read_cells(const struct blob *blob, uint64_t columns, size_t cell_bytes,
                            struct tile tile, void *buffer, struct error *err)
{
    tile.column *= cell_bytes;
    tile.columns *= cell_bytes;
    return blob_read_tile(blob, columns * cell_bytes, tile, (struct sheet){buffer, tile.columns},
                          err);
}
