/* Shape inference, by operator family. Each returns false where it lacks a rule. */
#ifndef OPTIMIZER_SHAPE_FAMILIES_H
#define OPTIMIZER_SHAPE_FAMILIES_H

#include "optimizer/shape/infer.h"

bool infer_same(const struct node *node);
bool infer_broadcast(const struct node *node);
bool infer_test(const struct node *node);
bool infer_reduction(const struct node *node);
bool infer_retyped(const struct node *node);
bool infer_layout(const struct node *node);
bool infer_indexing(const struct node *node);
bool infer_contraction(const struct node *node);
bool infer_spatial(const struct node *node);
bool infer_signal(const struct node *node);
bool infer_fused(const struct node *node);
bool infer_control(const struct node *node);

/* Infers the node's subgraphs, and nothing about its outputs. */
void infer_bodies(const struct node *node);

/* Fails the job: the operator's row promises a rule that `place` does not have. */
_Noreturn void raise_missing_rule(const struct node *node, const char *place);

/* Computes the elements of small outputs, once their shapes are known. */
void node_evaluate(const struct node *node);
bool evaluate_arithmetic(const struct node *node, union cell *out);

/* Steps through a value's elements in the order of a larger, or rearranged, tensor's. */
struct walk {
    int rank;
    int64_t dims[MAX_RANK], strides[MAX_RANK], offset;
};

/* The walk that broadcasts `from` to the shape of `to`. False if it does not fit. */
bool walk_broadcast(const struct value *from, const struct value *to, struct walk *walk);
int64_t walk_at(const struct walk *walk, int64_t index);

void graph_infer(struct graph *graph);

/* Gives the main graph's inputs their declared shapes. */
void model_declare_inputs(struct model *model);

/* Refines an output, giving it the type of the first input. */
void refine_output(const struct node *node, size_t index, struct shape shape);
struct shape input_shape(const struct node *node, size_t index);

#endif
