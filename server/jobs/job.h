/* One model's way through the core, the same for the command line and for HTTP. */
#ifndef SERVER_JOBS_JOB_H
#define SERVER_JOBS_JOB_H

#include <jansson.h>

#include "optimizer/optimizer.h"
#include "server/config/config.h"
#include "server/jobs/data_files.h"

enum job_kind { JOB_OPTIMIZE, JOB_INSPECT };

#define STEP_VERIFY "verify"

/* A further run of a job's model, with fewer passes. */
struct job_trial {
    uint64_t passes;
    struct result *result;
};

/* Owns its files and its result. While it runs, other threads may only set `cancel`. */
struct job {
    enum job_kind kind;
    char name[256];                   /* What the client calls the model, or empty. */
    json_t *model_url, *callback_url; /* Strings, or NULL. */
    int model_fd;
    struct data_files data;
    int inputs_fd; /* The .npz of verify_inputs, or -1. */
    struct options options;
    struct limits limits;
    const char *data_name; /* Optional; see struct request. */
    atomic_bool cancel;
    progress_fn progress; /* Optional. */
    void *progress_context;
    struct result *result;
    struct job_trial *trial; /* While it is set, job_run runs this and leaves `result` alone. */
    json_t *verification;    /* NULL unless there is a verdict. */
    int64_t verify_ms;
};

void job_init(struct job *job);
void job_set_limits(struct job *job, const struct config *config);
MUST_CHECK enum status job_run(struct job *job, struct error *err);
void job_fini(struct job *job);

/* For a step outside the core. */
void job_tell_progress(const struct job *job, const char *step);

/* The report of a job that has run, with its verification. A new reference, or NULL. */
json_t *job_report_to_json(const struct job *job);

#endif
