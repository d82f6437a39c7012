/*
 * Reads an average, however it is computed: by ReduceMean, by GlobalAveragePool, or by ReduceSum or
 * ReduceSumSquare and a division by the count, with Reshapes and Transposes before and after.
 */
#ifndef OPTIMIZER_REWRITE_MEANS_H
#define OPTIMIZER_REWRITE_MEANS_H

#include "optimizer/rewrite/terms.h"

#define MAX_MEAN_STEPS 4

struct mean {
    const struct value *result;
    struct node *reduction;
    struct term averaged;
    struct averaging averaging;
    /* What layout nodes give, on either side of the reduction, from the last to the first. */
    const struct value *before[MAX_MEAN_STEPS], *after[MAX_MEAN_STEPS];
    int before_count, after_count;
};

/* As the mean of the reduction's own input. */
bool mean_read(struct term_reader *reader, struct value *value, struct mean *mean);

/* As the mean of what the next layout node further back reads. False if there is none. */
bool mean_step_back(struct term_reader *reader, struct mean *mean);

#endif
