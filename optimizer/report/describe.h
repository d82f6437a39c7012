/* Describes a model from its headers, without reading a weight. */
#ifndef OPTIMIZER_REPORT_DESCRIBE_H
#define OPTIMIZER_REPORT_DESCRIBE_H

#include "optimizer/api/inspection.h"
#include "optimizer/api/request.h"
#include "optimizer/ir/graph.h"

/* Reads the model, which must have its trap and arenas. Bad input raises; absent data does not. */
void model_describe(struct model *model, const struct request *request,
                    struct inspection *inspection);

#endif
