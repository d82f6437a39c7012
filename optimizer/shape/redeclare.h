/* What a changed model declares: nothing false, and what runtimes and quantizers cannot infer. */
#ifndef OPTIMIZER_SHAPE_REDECLARE_H
#define OPTIMIZER_SHAPE_REDECLARE_H

#include "optimizer/ir/graph.h"

/* Edits the declarations of every graph for the writer. The values must have their names. */
void model_redeclare(struct model *model);

#endif
