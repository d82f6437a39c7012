/* The constants and inputs that several forms build, each once. */
#include "optimizer/passes/precision/quantize/quantize.h"
#include "optimizer/weights/formats.h"

struct value *build_floats(struct builder *b, struct graph *home, enum dtype dtype,
                           struct blob floats, const int64_t *dims, size_t rank)
{
    struct arena *arena = home->model->arena;
    if (dtype == DTYPE_F16)
        blob_encode(arena, floats, &formats[FORMAT_FLOAT16], -LARGEST_HALF, &floats);
    return build_tensor_in(b, home, tensor_create(arena, dtype, dims, rank, floats));
}

struct value *build_vector(struct builder *b, enum dtype dtype, const float *numbers,
                           uint64_t count)
{
    return build_floats(b, b->graph, dtype, blob_of_bytes(numbers, count * sizeof *numbers),
                        INTS((int64_t)count));
}

float *inverses_of(struct arena *arena, const float *factors, uint64_t count)
{
    float *inverses = NEW(arena, float, count);
    for (uint64_t i = 0; i < count; i++)
        inverses[i] = factors ? 1 / factors[i] : 1;
    return inverses;
}

struct blob byte_scales(struct arena *arena, const struct weight *weight, float factor)
{
    uint64_t count = weight->survey.matrix.outputs;
    float *scales = NEW(arena, float, count);
    for (uint64_t i = 0; i < count; i++)
        scales[i] = weight->survey.peaks[i] / BYTE_REACH * factor *
                    (weight->output_factors ? weight->output_factors[i] : 1);
    return blob_of_bytes(scales, count * sizeof *scales);
}

struct value *build_byte_tensor(struct builder *b, const struct weight *weight, struct matrix m,
                                const int64_t *dims, size_t rank)
{
    struct arena *arena = b->graph->model->arena;
    struct blob bytes = matrix_to_bytes(arena, &m, weight->survey.peaks);
    return build_tensor_in(b, weight->source->graph,
                           tensor_create(arena, DTYPE_I8, dims, rank, bytes));
}

struct value *build_byte_table(struct builder *b, struct weight *weight)
{
    struct matrix m = weight->survey.matrix;
    if (!is_made(weight->table.values))
        weight->table.values =
            build_byte_tensor(b, weight, m, INTS((int64_t)m.outputs, (int64_t)m.inputs));
    return weight->table.values;
}

/* The runtime transposes a tied table as it loads the model. */
static struct value *build_tied_bytes(struct builder *b, struct weight *weight)
{
    struct value *table = build_byte_table(b, weight);
    struct builder beside = *b;
    beside.graph = table->graph;
    beside.origin = b->before;
    beside.before = table->producer ? table->producer->next : table->graph->first;
    struct value *transposed = build_transpose(&beside, table, INTS(1, 0));
    b->loose = beside.loose;
    return transposed;
}

struct codes build_byte_matrix(struct builder *b, struct weight *weight, float factor)
{
    struct arena *arena = b->graph->model->arena;
    struct codes *codes = &weight->bytes;
    struct matrix m = weight->survey.matrix;
    if (!is_made(codes->values) && weight->is_table)
        codes->values = build_tied_bytes(b, weight);
    if (!is_made(codes->values))
        codes->values =
            build_byte_tensor(b, weight, m.is_by_output ? matrix_transposed(arena, m) : m,
                              INTS((int64_t)m.inputs, (int64_t)m.outputs));
    if (!is_made(codes->scales) || weight->scale_factor != factor)
        codes->scales = build_floats(b, weight->source->graph, DTYPE_F32,
                                     byte_scales(arena, weight, factor), INTS((int64_t)m.outputs));
    weight->scale_factor = factor;
    return *codes;
}

struct value **entry_of(struct quantizer *q, const struct builder *b, const struct value *x,
                        enum entry_kind kind)
{
    const uintptr_t key[] = {(uintptr_t)b->graph, x->id, kind};
    struct value **entry = table_get(&q->entries, key, sizeof key);
    if (!entry) {
        entry = NEW(q->arena, struct value *, 1);
        table_set(&q->entries, arena_copy(q->arena, key, 1, sizeof key), sizeof key, entry);
    }
    return entry;
}
