/* Runs the passes on a second reading of the job's model, to see what another choice would give. */
#ifndef OPTIMIZER_DRIVER_TRIAL_H
#define OPTIMIZER_DRIVER_TRIAL_H

#include "optimizer/api/report.h"
#include "optimizer/api/request.h"
#include "optimizer/ir/graph.h"

struct trial {
    struct trap trap; /* Has the error, if it failed. */
    struct arena arena, scratch;
    struct model model;
    struct request request;
    struct report report;
    bool succeeded;
};

/* It inlines the calls that `model` has chosen. Nothing may raise before trial_fini(). */
struct trial *trial_run(struct model *model, const struct request *request);
void trial_fini(struct trial *trial);

#endif
