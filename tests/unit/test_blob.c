#include <string.h>

#include "optimizer/weights/rearrange.h"
#include "tests/unit/support.h"

TestSuite(blob, .fini = free_arena, .timeout = 60);

static struct blob random_blob(size_t size)
{
    uint8_t *bytes = NEW(&arena, uint8_t, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)draw(256);
    return blob_of_bytes(bytes, size);
}

/* Reads it whole, and in pieces that start and end anywhere. */
static void assert_yields(struct blob blob, const uint8_t *expected, size_t size)
{
    struct error err;
    uint8_t *got = NEW(&arena, uint8_t, size);
    cr_assert_eq(blob.size, size);
    for (int i = 0; i < 20; i++) {
        size_t start = i ? draw((uint32_t)size) : 0;
        size_t length = i ? 1 + draw((uint32_t)(size - start)) : size;
        cr_assert_eq(blob_read(&blob, start, got, length, &err), STATUS_OK);
        cr_assert_eq(memcmp(got, expected + start, length), 0, "%zu bytes from %zu", length, start);
    }
}

static const uint8_t *transposed(const uint8_t *bytes, size_t rows, size_t columns, size_t element)
{
    uint8_t *out = NEW(&arena, uint8_t, rows * columns * element);
    for (size_t r = 0; r < rows; r++)
        for (size_t c = 0; c < columns; c++)
            memcpy(out + (c * rows + r) * element, bytes + (r * columns + c) * element, element);
    return out;
}

Test(blob, transposes_any_shape_and_element_size)
{
    static const size_t cases[][3] = {{1, 7, 4},     {7, 1, 4},     {5, 3, 1},     {33, 17, 2},
                                      {300, 900, 4}, {3, 70000, 8}, {70000, 3, 4}, {12, 3, 40000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t rows = cases[i][0];
        size_t element = cases[i][2];
        struct blob source = random_blob(rows * cases[i][1] * element);
        assert_yields(blob_transpose(&arena, source, rows, element),
                      transposed(source.bytes, rows, cases[i][1], element), source.size);
    }
}

Test(blob, joins_the_columns_that_it_cut)
{
    static const size_t cases[][2] = {{1, 30}, {9, 30}, {400, 3000}, {3, 900000}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t rows = cases[i][0];
        size_t width = cases[i][1];
        struct blob source = random_blob(rows * width);
        struct blob parts[] = {blob_cut_rows(&arena, source, rows, 0, 4),
                               blob_cut_rows(&arena, source, rows, 4, width / 2),
                               blob_cut_rows(&arena, source, rows, 4 + width / 2, width / 2 - 4)};
        assert_yields(blob_join_rows(&arena, parts, 3, rows), source.bytes, source.size);
    }
}

Test(blob, a_file_that_cannot_be_read_is_an_error)
{
    struct blob blob = blob_transpose(&arena, blob_of_file(-1, 0, 64), 4, 4);
    struct error err;
    uint8_t out[64];
    cr_assert_eq(blob_read(&blob, 0, out, sizeof out, &err), STATUS_IO);
}
