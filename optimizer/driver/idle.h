/* Says why something that was asked for has done nothing, or less than its caller will expect. */
#ifndef OPTIMIZER_DRIVER_IDLE_H
#define OPTIMIZER_DRIVER_IDLE_H

#include "optimizer/api/report.h"
#include "optimizer/api/request.h"
#include "optimizer/ir/graph.h"

/* Whether the pass had nothing to work on because another was not selected. */
bool explain_missing_pass(struct model *model, const struct options *options, size_t pass,
                          struct decline *decline);

/* Equal for two graphs that the passes have treated alike. */
uint64_t model_digest(struct model *model);

/* After the rounds: notes the idle assumptions, and lossy passes that got no help from fusions. */
void note_idle_options(struct model *model, const struct request *request, struct report *report);

#endif
