/*
 * The names on the axes of a changed model's inputs and outputs. Users fix sizes by these names,
 * so an axis keeps its name where it can, even one that is not proved to hold. The name is then
 * loose, and is fenced in: what is computed from the value is declared under true names, which a
 * runtime prefers to those that it infers.
 */
#ifndef OPTIMIZER_SHAPE_INTERFACE_H
#define OPTIMIZER_SHAPE_INTERFACE_H

#include "optimizer/shape/axis_names.h"

/* Renames what it must. Returns, by value id, whether the value is part of a fence. */
const bool *interface_settle_names(struct axis_names *names);

#endif
