/* One line on a terminal that says how far a job is. Quick jobs never show it. */
#ifndef SERVER_CLI_PROGRESS_H
#define SERVER_CLI_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct progress {
    FILE *terminal;
    int64_t next_draw_ms;
    bool drawn;
};

void progress_init(struct progress *progress, FILE *terminal, int64_t delay_ms);

/* A progress_fn whose context is a struct progress. */
void progress_update(void *context, const char *step, uint64_t done, uint64_t total);

/* Erases the line. */
void progress_fini(struct progress *progress);

#endif
