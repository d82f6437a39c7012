/* Elements of constants. A stored causal mask is recognized by reading it. */
#include <string.h>

#include "optimizer/io/elements.h"
#include "optimizer/shape/element.h"

#define MAX_TRIANGLE_BYTES ((uint64_t)64 << 20)
#define MAX_ROW_BYTES ((size_t)256 << 10)

/* A matrix with one number on and below its diagonal, and one above. */
struct triangle {
    bool is_one;
    double below, above;
};

static double load(enum dtype dtype, const uint8_t *bytes)
{
    return dtype_is_float(dtype) ? dtype_load_real(dtype, bytes)
                                 : (double)dtype_load_integer(dtype, bytes);
}

/* Whether `count` elements are all the same as `like`. */
static bool repeats(const uint8_t *bytes, size_t count, const uint8_t *like, size_t width)
{
    return !count ||
           (!memcmp(bytes, like, width) && !memcmp(bytes, bytes + width, (count - 1) * width));
}

static struct triangle scan(struct model *model, const struct tensor *tensor, size_t rows,
                            size_t columns)
{
    size_t width = dtype_bits(tensor->dtype) / 8;
    uint8_t corner[16] = {0};
    uint8_t *row = NEW(model->scratch, uint8_t, columns * width);
    for (size_t r = 0; r < rows; r++) {
        size_t below = r < columns ? r + 1 : columns;
        trap_poll(model->trap);
        blob_load(model->trap, &tensor->data, r * columns * width, row, columns * width);
        if (!r)
            memcpy(corner, row, 2 * width);
        if (!repeats(row, below, corner, width) ||
            !repeats(row + below * width, columns - below, corner + width, width))
            return (struct triangle){0};
    }
    return (struct triangle){true, load(tensor->dtype, corner),
                             load(tensor->dtype, corner + width)};
}

static const struct triangle *triangle_of(struct model *model, struct tensor *tensor)
{
    if (tensor->triangle)
        return tensor->triangle;
    struct triangle *triangle = NEW(model->arena, struct triangle, 1);
    tensor->triangle = triangle;
    if (tensor->rank < 2 || (!dtype_is_float(tensor->dtype) && !dtype_is_integer(tensor->dtype)))
        return triangle;
    int64_t rows = tensor->dims[tensor->rank - 2];
    int64_t columns = tensor->dims[tensor->rank - 1];
    if (rows < 1 || columns < 2 || rows != tensor->count / columns ||
        (size_t)columns > MAX_ROW_BYTES / 8 || tensor->data.size > MAX_TRIANGLE_BYTES ||
        !tensor_open(model, tensor))
        return triangle;
    struct arena_mark mark = arena_mark(model->scratch);
    *triangle = scan(model, tensor, (size_t)rows, (size_t)columns);
    arena_rewind(model->scratch, mark);
    return triangle;
}

static struct element element_of_cell(enum dtype dtype, union cell cell)
{
    if (dtype_is_float(dtype))
        return element_of_real(cell.real);
    return (struct element){cell.integer, dim_lowest(cell.integer), dim_highest(cell.integer)};
}

static struct element among_cells(const struct value *value, const struct shape *index)
{
    const union cell *cells = value_cells(value);
    if (!cells || !value->cell_count)
        return element_unknown();
    struct dim place = dim_of(0);
    for (int axis = 0; axis < value->rank; axis++)
        place = dim_add(dim_mul(place, value_dim(value, axis)),
                        dim_is(value_dim(value, axis), 1) ? dim_of(0) : index->dims[axis]);
    int64_t at = 0;
    if (dim_constant(place, &at) && at >= 0 && at < value->cell_count)
        return element_of_cell(value->dtype, cells[at]);
    struct element all = element_of_cell(value->dtype, cells[0]);
    bool counts_up = true;
    for (int i = 1; i < value->cell_count; i++) {
        struct element next = element_of_cell(value->dtype, cells[i]);
        counts_up = counts_up &&
                    dim_equal(next.integer,
                              dim_add(element_of_cell(value->dtype, cells[0]).integer, dim_of(i)));
        all = element_union(all, next);
    }
    /* A Range that was folded. */
    if (counts_up)
        all.integer = dim_add(element_of_cell(value->dtype, cells[0]).integer, place);
    return all;
}

struct element element_of_constant(const struct value *value, const struct shape *index)
{
    struct tensor *tensor = value_tensor(value);
    const struct triangle *triangle =
        tensor && value->rank >= 2 ? triangle_of(value->graph->model, tensor) : NULL;
    if (!triangle || !triangle->is_one)
        return among_cells(value, index);
    struct dim row = index->dims[value->rank - 2];
    struct dim column = index->dims[value->rank - 1];
    struct element below = element_of_real(triangle->below);
    struct element above = element_of_real(triangle->above);
    if (dim_at_most(column, row))
        return below;
    return dim_at_most(dim_add(row, dim_of(1)), column) ? above : element_union(below, above);
}
