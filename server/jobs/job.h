/* One model's way through the core, the same for the command line and for HTTP. */
#ifndef SERVER_JOBS_JOB_H
#define SERVER_JOBS_JOB_H

#include "optimizer/optimizer.h"
#include "server/config/config.h"
#include "server/jobs/data_files.h"

enum job_kind { JOB_OPTIMIZE, JOB_INSPECT };

/* Owns its files and its result. While it runs, other threads may only set `cancel`. */
struct job {
    enum job_kind kind;
    char name[256]; /* What the client calls the model, or empty. */
    int model_fd;
    struct data_files data;
    struct options options;
    struct limits limits;
    const char *data_name; /* Optional; see struct request. */
    atomic_bool cancel;
    progress_fn progress; /* Optional. */
    void *progress_context;
    struct result *result;
};

void job_init(struct job *job);
void job_set_limits(struct job *job, const struct config *config);
MUST_CHECK enum status job_run(struct job *job, struct error *err);
void job_fini(struct job *job);

#endif
