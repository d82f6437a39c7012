/*
 * The process that runs one job's models. It keeps the original's outputs and judges each candidate
 * by them. However the runtime ends there is a verdict, and the next candidate gets a new process.
 */
#ifndef SERVER_RUNTIME_WORKER_H
#define SERVER_RUNTIME_WORKER_H

#include "server/report/verdict.h"
#include "server/runtime/verifier.h"

/* The caller sets the first four members, `original` at the latest before the first comparison. */
struct worker {
    struct verifier *verifier;
    struct watch watch;
    const struct options *options; /* Its target, assumptions and interface count. */
    struct placed_model original;
    bool takes_samples; /* Optional. The inputs are those, which may hold any number of sets. */

    struct workspace workspace;
    bool has_inputs;
    struct process process;
    bool has_outputs; /* The process has run the original. */
    json_t *crashed;  /* The steps that the original does not survive. */
};

/* A candidate, and what is asked of it. */
struct comparison {
    struct placed_model result;
    bool is_exact;
    bool by_drift;          /* The result quantizes what the original does not. */
    double tolerance;       /* 0 for the one that suits the two models. */
    double least_tolerance; /* Of that default, by drift. */
    bool is_timed;
};

/* Waits for a turn. `inputs_fd` is the caller's .npz, or -1. On success, worker_end must follow. */
MUST_CHECK enum status worker_begin(struct worker *worker, int inputs_fd, struct error *err);
void worker_end(struct worker *worker);

double worker_tolerance(const struct worker *worker, const struct comparison *comparison);

/* `verification` is a new reference to what a report shows under that name. */
MUST_CHECK enum status worker_compare(struct worker *worker, const struct comparison *comparison,
                                      json_t **verification, struct error *err);

/* The same for a verdict that the runtime did not give. NULL when out of memory. */
json_t *worker_verdict(const struct worker *worker, const struct comparison *comparison,
                       enum verdict verdict, const char *format, ...) PRINTF_LIKE(4);

#endif
