/*
 * The process that leads a search: it asks for candidates, and measures them. If one ends it, a new
 * process takes up the search from a journal, and drops that candidate.
 */
#ifndef SERVER_RUNTIME_TUNER_H
#define SERVER_RUNTIME_TUNER_H

#include "server/runtime/verifier.h"

/* The caller sets the first six members. */
struct tuner {
    struct verifier *verifier;
    struct watch watch;
    const struct options *options;
    int model_fd;
    struct data_files *data;
    int samples_fd; /* -1 for none. */

    struct workspace workspace;
    struct placed_model original;
    struct process process; /* Its deadline is the search's. */
    unsigned endings;
};

/* On success, tuner_end must follow. */
MUST_CHECK enum status tuner_begin(struct tuner *tuner, struct error *err);
void tuner_end(struct tuner *tuner);

/*
 * Releases `reply`, which holds what came of the last order, and is empty at first. `order` is a
 * new object as python/onnxfuse/worker/tuning/tuner.py describes it, or NULL once the time is up.
 */
MUST_CHECK enum status tuner_ask(struct tuner *tuner, json_t *reply, json_t **order,
                                 struct error *err);

/* What the process needs to know of a candidate. `placed` may be NULL. A new reference, or NULL. */
json_t *tuner_describe(const struct result *result, const struct placed_model *placed);

#endif
