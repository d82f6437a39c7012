/* A list of symbolic dims, passed by value. */
#ifndef OPTIMIZER_SHAPE_SHAPE_H
#define OPTIMIZER_SHAPE_SHAPE_H

#include "optimizer/ir/graph.h"
#include "optimizer/shape/dim.h"

struct shape {
    int rank; /* Or RANK_UNKNOWN. */
    struct dim dims[MAX_RANK];
};

/* All dims unknown. A rank out of range gives a shape of unknown rank. */
struct shape shape_of_rank(int64_t rank);
struct shape shape_broadcast(struct shape a, struct shape b);
void shape_insert(struct shape *shape, int axis, struct dim dim);
void shape_append(struct shape *shape, struct dim dim);
void shape_erase(struct shape *shape, int axis);
bool shape_equal(const struct shape *a, const struct shape *b);

/* The product of the dims from `first` up to, not including, `end`. */
struct dim shape_product(const struct shape *shape, int first, int end);

/* Whether every dim is a constant; they are then written to `dims`. */
bool shape_constants(const struct shape *shape, int64_t *dims);

/* Turns an axis that may count from the end into one that does not; -1 if it is out of range. */
int axis_within(int64_t axis, int rank);

#endif
