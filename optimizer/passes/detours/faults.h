/* The visitors that take_detours() runs. Each respells the node if it has a faulty form. */
#ifndef OPTIMIZER_PASSES_DETOURS_FAULTS_H
#define OPTIMIZER_PASSES_DETOURS_FAULTS_H

#include "optimizer/target/context.h"

void avoid_type_faults(struct context *context, struct node *node, void *data);
void avoid_load_faults(struct context *context, struct node *node, void *data);

#endif
