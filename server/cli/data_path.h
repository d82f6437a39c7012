/* Where a result's weights go. That file must be nobody else's. */
#ifndef SERVER_CLI_DATA_PATH_H
#define SERVER_CLI_DATA_PATH_H

#include <limits.h>
#include <stdio.h>

#include "optimizer/base/status.h"

struct data_path {
    const char *input, *output; /* The models. */
    unsigned number;            /* 0 for OUT.data, else the N of OUT.N.data. */
    char path[PATH_MAX + sizeof ".4294967295.data"];
    char reader[PATH_MAX]; /* Another model that refers to OUT.data, if that is why. */
};

/* Starts at OUT.data, without a look at the disk. */
void data_path_init(struct data_path *data, const char *input, const char *output);

/* Moves to the file that the old OUT alone reads, or else to the first free name. */
MUST_CHECK enum status data_path_choose(struct data_path *data, struct error *err);

/* Takes the path that the user asked for, if it is free or the old OUT alone reads it. */
MUST_CHECK enum status data_path_claim(struct data_path *data, const char *name, struct error *err);

/* Says where the weights went and why, unless it was OUT.data. */
void data_path_explain(const struct data_path *data, FILE *stream);

#endif
