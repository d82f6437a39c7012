/*
 * A file that appears whole or not at all: it is written under another name, then renamed. So a
 * link to a file is replaced, and the file, which others may share, stays as it was.
 */
#ifndef SERVER_CLI_OUTPUT_H
#define SERVER_CLI_OUTPUT_H

#include <limits.h>
#include <signal.h>
#include <stdbool.h>

#include "optimizer/base/status.h"

#define DRAFT_PREFIX ".onnxfuse-"

struct output {
    int fd;
    bool replaces_input; /* Set by the caller: the old file could not be made again. */
    char path[PATH_MAX];
    char draft_path[PATH_MAX]; /* Empty for a stream, which is written directly. */
    struct output *next_draft;
};

void output_init(struct output *output);

/* "-" is standard output. A signal that ends the program removes the draft first. */
MUST_CHECK enum status output_open(struct output *output, const char *path, struct error *err);

/* A further replacement, which happens in one step or not at all. */
struct last_step {
    enum status (*run)(void *context, struct error *err);
    void *context;
};

/*
 * Replaces the files of those that are open, all or none. No model is ever seen with another's
 * data. They are taken back if the last step, which may be NULL, fails.
 */
MUST_CHECK enum status output_commit(struct output *model, struct output *data,
                                     struct output *report, const struct last_step *last,
                                     struct error *err);

/* Discards what was not committed. */
void output_fini(struct output *output);

/* Whether it is a pipe, a device or a descriptor. Ask between output_open and the commit. */
bool output_is_stream(const struct output *output);

/* For drafts of another kind. NULL for none. */
void output_on_signal(void (*remove_drafts)(void));

/* Returns the mask to restore. */
sigset_t output_block_signals(void);

bool output_is_stdout(const char *path);

/* Whether two outputs at these paths would collide. */
bool output_same_file(const char *path, const char *other);

#endif
