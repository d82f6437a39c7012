#include "optimizer/shape/facts.h"

#include <math.h>

#include "optimizer/io/elements.h"

#define CELL_BUDGET ((int64_t)1 << 19)

struct shape value_shape(const struct value *value)
{
    struct shape shape = shape_of_rank(value ? value->rank : RANK_UNKNOWN);
    for (int i = 0; value && i < shape.rank; i++)
        shape.dims[i] = dim_resolve(value->dims[i]);
    return shape;
}

struct dim value_dim(const struct value *value, int64_t axis)
{
    int at = value ? axis_within(axis, value->rank) : -1;
    return at < 0 ? dim_unknown() : dim_resolve(value->dims[at]);
}

bool value_same_shape(const struct value *a, const struct value *b)
{
    struct shape left = value_shape(a);
    struct shape right = value_shape(b);
    return shape_equal(&left, &right);
}

int64_t value_count(const struct value *value)
{
    int64_t dims[MAX_RANK];
    if (!value || value->rank < 0)
        return -1;
    for (int i = 0; i < value->rank; i++)
        if (!dim_constant(value->dims[i], &dims[i]))
            return -1;
    return dims_product(dims, (size_t)value->rank);
}

bool cells_affordable(const struct model *model, int64_t count)
{
    return count >= 0 &&
           (count <= FEW_CELLS || (count <= MAX_CELLS && model->cell_count + count <= CELL_BUDGET));
}

static union cell *new_cells(struct model *model, int64_t count)
{
    model->cell_count += count > FEW_CELLS ? count : 0;
    return NEW(model->arena, union cell, (size_t)count);
}

static const union cell *load_cells(struct model *model, struct tensor *tensor)
{
    bool is_float = dtype_is_float(tensor->dtype);
    if ((!is_float && !dtype_is_integer(tensor->dtype)) ||
        !cells_affordable(model, tensor->count) || !tensor_open(model, tensor))
        return NULL;
    union cell *cells = new_cells(model, tensor->count);
    struct arena_mark mark = arena_mark(model->scratch);
    const uint8_t *bytes = tensor_load(tensor, model->scratch);
    for (int64_t i = 0; i < tensor->count; i++, bytes += dtype_bits(tensor->dtype) / 8) {
        if (is_float)
            cells[i].real = dtype_load_real(tensor->dtype, bytes);
        else
            cells[i].integer = dim_of(dtype_load_integer(tensor->dtype, bytes));
    }
    arena_rewind(model->scratch, mark);
    return cells;
}

const union cell *value_cells(const struct value *value)
{
    if (!value || value->rank < 0)
        return NULL;
    struct tensor *tensor = value->cells ? NULL : value_tensor(value);
    if (tensor && tensor->dtype == value->dtype && tensor->count == value_count(value)) {
        struct value *cached = (struct value *)value;
        cached->cells = load_cells(value->graph->model, tensor);
        cached->cell_count = (int32_t)(cached->cells ? tensor->count : 0);
    }
    /* In a model that cannot run, facts may contradict each other. */
    return value->cells && value->cell_count == value_count(value) ? value->cells : NULL;
}

bool value_is_evaluated(const struct value *value)
{
    const union cell *cells = value_cells(value);
    for (int32_t i = 0; cells && !dtype_is_float(value->dtype) && i < value->cell_count; i++)
        if (dim_resolve(cells[i].integer).terms)
            return false;
    return cells != NULL;
}

bool value_scalar(const struct value *value, double *scalar)
{
    if (value_count(value) != 1 || !value_is_evaluated(value))
        return false;
    const union cell *cell = value->cells;
    *scalar =
        dtype_is_float(value->dtype) ? cell->real : (double)dim_resolve(cell->integer).constant;
    return true;
}

struct dim value_integer(const struct value *value)
{
    if (value_count(value) != 1 || !dtype_is_integer(value->dtype) || !value_cells(value))
        return dim_unknown();
    return dim_resolve(value->cells->integer);
}

static bool identical(struct dim a, struct dim b)
{
    return a.terms == b.terms && a.constant == b.constant;
}

void value_refine(struct value *value, enum dtype dtype, struct shape shape)
{
    if (!value)
        return;
    if (dtype != DTYPE_UNKNOWN && dtype != value->dtype) {
        value->dtype = dtype;
        value->cells = NULL;
    }
    if (shape.rank < 0)
        return;
    struct model *model = value->graph->model;
    bool same = shape.rank == value->rank;
    for (int i = 0; i < shape.rank; i++) {
        struct dim *dim = &shape.dims[i];
        if (!dim_is_known(*dim) || (!dim->terms && dim->constant < 0))
            *dim = shape.rank == value->rank ? value->dims[i]
                                             : dim_symbol(model->dims, 0, LARGEST_DIM);
        same = same && identical(*dim, value->dims[i]);
    }
    if (same)
        return;
    for (int i = 0; i < shape.rank; i++)
        dim_require_at_least(shape.dims[i], 0);
    value->rank = shape.rank;
    value->dims = arena_copy(model->arena, shape.dims, (size_t)shape.rank, sizeof *shape.dims);
}

/* An unknown integer becomes a symbol, so that its uses can still be told to be equal. */
static struct dim name_unknown(const struct value *value, const union cell *old, int64_t index)
{
    if (old)
        return old[index].integer;
    bool is_bool = value->dtype == DTYPE_BOOL;
    return dim_symbol(value->graph->model->dims, is_bool ? 0 : -INFINITY, is_bool ? 1 : INFINITY);
}

void value_refine_cells(struct value *value, const union cell *cells)
{
    int64_t count = value_count(value);
    bool is_float = dtype_is_float(value->dtype);
    if (!cells_affordable(value->graph->model, count) ||
        (!is_float && !dtype_is_integer(value->dtype)))
        return;
    const union cell *old = value_cells(value);
    bool same = old != NULL;
    for (int64_t i = 0; i < count && !is_float; i++) {
        if (cells[i].integer.terms && count > FEW_CELLS)
            return;
        same = same &&
               (!dim_is_known(cells[i].integer) || identical(cells[i].integer, old[i].integer));
    }
    if (same)
        return;
    union cell *copy = new_cells(value->graph->model, count);
    for (int64_t i = 0; i < count; i++) {
        copy[i] = cells[i];
        if (!is_float && !dim_is_known(cells[i].integer))
            copy[i].integer = name_unknown(value, old, i);
    }
    value->cells = copy;
    value->cell_count = (int32_t)count;
}

void value_refine_from_tensor(struct value *value)
{
    const struct tensor *tensor = value->tensor;
    struct shape shape = shape_of_rank(tensor->sparse ? RANK_UNKNOWN : (int64_t)tensor->rank);
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = dim_of(tensor->dims[i]);
    value_refine(value, tensor->dtype, shape);
}

struct int_list node_int_list(const struct node *node, const char *attribute, size_t input)
{
    const struct attr *attr = attribute ? node_attr(node, attribute, ATTR_INTS) : NULL;
    if (attr)
        return (struct int_list){true, true, attr->count, attr->ints, NULL};
    const struct value *value = node_input(node, input);
    const union cell *cells = value && dtype_is_integer(value->dtype) ? value_cells(value) : NULL;
    return (struct int_list){value != NULL, cells != NULL, cells ? (size_t)value->cell_count : 0,
                             NULL, cells};
}

struct dim int_list_at(const struct int_list *list, size_t index)
{
    if (index >= list->count)
        return dim_unknown();
    return list->ints ? dim_of(list->ints[index]) : dim_resolve(list->cells[index].integer);
}

bool int_list_axes(const struct int_list *list, int rank, unsigned *axes)
{
    *axes = 0;
    for (size_t i = 0; i < list->count; i++) {
        int64_t number = 0;
        int axis = dim_constant(int_list_at(list, i), &number) ? axis_within(number, rank) : -1;
        if (axis < 0 || axis >= MAX_RANK || *axes >> axis & 1)
            return false;
        *axes |= 1U << axis;
    }
    return list->known;
}
