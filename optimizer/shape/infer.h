/* Type and shape inference. An operator that we do not know blurs its own outputs and no more. */
#ifndef OPTIMIZER_SHAPE_INFER_H
#define OPTIMIZER_SHAPE_INFER_H

#include "optimizer/shape/facts.h"

/* Sweeps the sorted model until it learns nothing new. Facts from earlier calls stay true. */
void model_infer(struct model *model);

/* For a node that a pass has just made, in the scope that dims_enter() last set. */
void node_infer(const struct node *node);

/* A Transpose's permutation, if it is valid and its length is known. Returns the rank, or -1. */
int transpose_permutation(const struct node *node, int *permutation);

/* A Slice by axis: the first index and the step. Axes that it leaves alone have 0 and 1. */
struct slicing {
    struct shape shape;
    struct dim starts[MAX_RANK];
    int64_t steps[MAX_RANK]; /* 0 if unknown. */
};
struct slicing slice_analyze(const struct node *node);

/* Whether it is a Pad by zeros, as one that fills an empty axis is once that has an entry. */
bool pads_nothing(const struct node *node);

/* The element that a ConstantOfShape repeats. */
bool constant_of_shape_fill(const struct node *node, union cell *fill);

/* The axes that a Reduce operator reduces, as bits. False if they are unknown. */
bool reduce_axes(const struct node *node, unsigned *axes);

/* An Einsum's subscripts, with an ellipsis spelled out in digits. */
#define MAX_EINSUM_INPUTS 4
struct subscripts {
    char inputs[MAX_EINSUM_INPUTS][MAX_RANK + 1];
    char output[MAX_RANK + 1];
};
bool einsum_subscripts(const struct node *node, struct subscripts *subscripts);

#endif
