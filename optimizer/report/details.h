/* What a reader is told of one node or of the model's interface. All of it is cut to a size. */
#ifndef OPTIMIZER_REPORT_DETAILS_H
#define OPTIMIZER_REPORT_DETAILS_H

#include "optimizer/api/inspection.h"
#include "optimizer/ir/graph.h"

/* A copy that no pass changes. */
const struct attr *details_keep_attributes(struct arena *arena, const struct attr *attrs);

struct named_axis {
    const struct value *input;
    int axis;
    const char *name;
};

/* Shared by the nodes of one block. Those that come after its room is used up get no details. */
struct details {
    struct model *model;
    LIST(struct named_axis) axes; /* In the model's scratch. */
    size_t room_bytes;
};

struct details details_begin(struct model *model);

/* `attrs` is from details_keep_attributes. */
void details_add_attributes(struct details *details, const struct attr *attrs,
                            struct drawn_node *drawn);

/* What it reads and writes, as far as inference knows them. The node must be in the model. */
void details_add_values(struct details *details, const struct node *node, struct drawn_node *drawn);

/* As declared, but with no shape above MAX_RANK. An input that is also an initializer is left out.
 */
struct interface_report details_of_interface(struct model *model);

#endif
