/* A folder that appears whole or not at all: it is filled under another name, then renamed. */
#ifndef SERVER_CLI_FOLDER_OUTPUT_H
#define SERVER_CLI_FOLDER_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "optimizer/base/status.h"

/* Starts zeroed. The program has one at a time. */
struct folder_output {
    const char *source; /* A folder whose modes it takes, or NULL. */
    char path[PATH_MAX];
    char draft_path[PATH_MAX]; /* Empty unless it is open. */
    struct draft_entry *entries;
};

/* A signal that ends the program removes the draft first. */
MUST_CHECK enum status folder_output_open(struct folder_output *output, const char *path,
                                          struct error *err);

/* With the folders above it. `fd` is -1 if the member is a folder itself. */
MUST_CHECK enum status folder_output_create(struct folder_output *output, const char *member,
                                            mode_t mode, int *fd, struct error *err);

MUST_CHECK enum status folder_output_sync(const struct folder_output *output, struct error *err);

/* Removes the folder that was there, with all in it. Signals must be blocked. */
MUST_CHECK enum status folder_output_commit(struct folder_output *output, struct error *err);

/* Discards what was not committed. */
void folder_output_fini(struct folder_output *output);

#endif
