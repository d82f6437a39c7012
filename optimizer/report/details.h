/* What a reader is told of one node or of the model's interface. All of it is cut to a size. */
#ifndef OPTIMIZER_REPORT_DETAILS_H
#define OPTIMIZER_REPORT_DETAILS_H

#include "optimizer/api/inspection.h"
#include "optimizer/ir/graph.h"

/* A copy that no pass changes. */
const struct attr *details_keep_attributes(struct arena *arena, const struct attr *attrs);

void details_add_attributes(struct arena *arena, const struct attr *attrs,
                            struct drawn_node *drawn);

/* What it reads and writes, as far as inference knows them. The node must be in the model. */
void details_add_values(struct model *model, const struct node *node, struct drawn_node *drawn);

/* As declared. An input that is also an initializer is left out. */
struct interface_report details_of_interface(struct model *model);

#endif
