#include "optimizer/weights/matrix.h"

#include "optimizer/weights/kernels.h"
#include "optimizer/weights/rearrange.h"

struct factors {
    const float *of_rows, *of_columns;
};

static enum status make_bytes(const struct transform *transform, struct tile tile,
                              const struct sheet *outputs, uint8_t *scratch, struct error *err)
{
    const struct factors *factors = transform->state;
    const float *numbers = (const void *)scratch;
    if (blob_read_cells(transform->sources, transform->columns, sizeof(float), tile, scratch, err))
        return err->status;
    for (uint64_t row = 0; row < tile.rows; row++)
        best_kernels()->round_bytes(numbers + row * tile.columns, factors->of_rows[tile.row + row],
                                    factors->of_columns + tile.column, tile.columns,
                                    outputs->at + row * outputs->stride);
    return STATUS_OK;
}

struct blob matrix_to_bytes(struct arena *arena, const struct matrix *m, const float *peaks)
{
    float *inverses = NEW(arena, float, m->outputs);
    for (uint64_t i = 0; i < m->outputs; i++)
        inverses[i] = BYTE_REACH / peaks[i];
    struct factors factors = m->is_by_output ? (struct factors){inverses, m->input_factors}
                                             : (struct factors){m->input_factors, inverses};
    struct blob bytes;
    transform_describe(arena,
                       (struct transform){.make = make_bytes,
                                          .state = arena_copy(arena, &factors, 1, sizeof factors),
                                          .sources = &m->floats,
                                          .source_count = 1,
                                          .rows = m->is_by_output ? m->outputs : m->inputs,
                                          .columns = m->is_by_output ? m->inputs : m->outputs,
                                          .output_count = 1,
                                          .cell_bytes = {1},
                                          .work_bytes = sizeof(float),
                                          .is_costly = true},
                       &bytes);
    return bytes;
}

struct matrix matrix_transposed(struct arena *arena, struct matrix m)
{
    m.floats =
        blob_transpose(arena, m.floats, m.is_by_output ? m.outputs : m.inputs, sizeof(float));
    m.is_by_output = !m.is_by_output;
    return m;
}
