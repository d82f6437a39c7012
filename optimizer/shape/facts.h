/* What is known about a value: its shape and, if it is small, its elements. */
#ifndef OPTIMIZER_SHAPE_FACTS_H
#define OPTIMIZER_SHAPE_FACTS_H

#include "optimizer/shape/shape.h"

/* The elements of a value up to FEW_CELLS are always tracked, and up to MAX_CELLS on a budget. */
#define FEW_CELLS 64
#define MAX_CELLS 4096

/* One element. Integers and bools may be symbolic; reals are always constants. */
union cell {
    struct dim integer;
    double real;
};

/* A NULL value has unknown rank. */
struct shape value_shape(const struct value *value);
struct dim value_dim(const struct value *value, int64_t axis);
bool value_same_shape(const struct value *a, const struct value *b);

/* The number of elements if that is a constant, else -1. */
int64_t value_count(const struct value *value);

/* Its value_count() elements, or NULL. A small constant is read from its file on first use. */
const union cell *value_cells(const struct value *value);

/* Whether the elements are known and none is symbolic. */
bool value_is_evaluated(const struct value *value);

/* Of a value with exactly one element, of any rank. value_scalar() takes integers too. */
bool value_scalar(const struct value *value, double *scalar);
struct dim value_integer(const struct value *value);

/* Record facts. An unknown type, rank or dim leaves what was known. A NULL value is skipped. */
void value_refine(struct value *value, enum dtype dtype, struct shape shape);
void value_refine_cells(struct value *value, const union cell *cells);
void value_refine_from_tensor(struct value *value);

/* Whether the budget has room to track this many elements. */
bool cells_affordable(const struct model *model, int64_t count);

/* A list of integers that is an attribute in older opsets and an input in newer ones. */
struct int_list {
    bool given, known;
    size_t count;
    const int64_t *ints;
    const union cell *cells;
};

struct int_list node_int_list(const struct node *node, const char *attribute, size_t input);
struct dim int_list_at(const struct int_list *list, size_t index);

/* Sets bit i for each axis i of a list. False if one is unknown, out of range or repeated. */
bool int_list_axes(const struct int_list *list, int rank, unsigned *axes);

#endif
