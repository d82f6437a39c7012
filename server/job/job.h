/* One model with what is asked of it, and what has come of that. pipeline.h runs it. */
#ifndef SERVER_JOB_JOB_H
#define SERVER_JOB_JOB_H

#include <jansson.h>

#include "optimizer/optimizer.h"
#include "server/config/config.h"
#include "server/files/data_files.h"
#include "server/job/pool.h"
#include "server/options/table.h"

enum job_kind { JOB_OPTIMIZE, JOB_INSPECT };

/* The steps outside the core. In each the job waits for another process. */
#define STEP_FETCH "fetch"
#define STEP_SAMPLES "samples"
#define STEP_TUNE "tune"
#define STEP_VERIFY "verify"
#define STEP_PUBLISH "publish"

struct verifier;

/* What a job runs on. All but `folder` may be zero. */
struct workplace {
    struct limits limits;
    const char *folder; /* For files that have no name. */
    struct pool *pool;  /* Without one, the core runs on the job's own thread. */
    struct crew *crew;
    struct verifier *verifier;
};

typedef enum status (*end_fn)(void *context, struct error *err);

/* Where a job's model comes from and where its result goes. Each member is optional. */
struct ends {
    end_fn fetch; /* If it leaves the job without a model, the job has succeeded. */
    name_data_fn name_data;
    end_fn check;   /* Sees the result before the wait for a verdict. */
    end_fn publish; /* Gets a result that has passed `require` and `verify`. */
    void *context;
    bool needs_no_spill; /* The bytes go nowhere. */
    bool writes_once;    /* The caller's own thread may make costly weights as it writes. */
};

struct job_statistics {
    struct answers answers; /* The file is -1 if there were no probes. */
    uint64_t passes;        /* Of the options that asked them. 0 until some have. */
    bool is_multi_head;
};

/* Owns its files and its result. While it runs, other threads may only set `cancel`. */
struct job {
    enum job_kind kind;
    char name[256];                   /* What the client calls the model, or empty. */
    json_t *model_url, *callback_url; /* Strings, or NULL. */
    int model_fd;
    struct data_files data;
    int option_fds[OPTIONS_MAX]; /* Of the options that are files, by row; else -1. */
    struct options options;
    json_t *pass_words; /* The list that a client sent as `passes`, or NULL. */
    struct workplace place;
    struct ends ends;
    atomic_bool cancel;
    int client_socket;    /* If its peer hangs up, the job is cancelled. -1 for none. */
    progress_fn progress; /* Optional. */
    void *progress_context;
    struct job_statistics statistics;
    int search_turn_fd; /* While it is open, no other search runs. Else -1. */
    struct result *result;
    const char *data_name; /* What ends.name_data gave, or NULL for DEFAULT_DATA_NAME. */
    json_t *verification;  /* NULL unless there is a verdict. */
    json_t *tuning;        /* NULL unless it has searched. */
    int64_t samples_ms, search_ms, verify_ms;
};

/* That of the service's jobs. */
struct workplace workplace_of(const struct config *config, struct pool *pool,
                              struct verifier *verifier);

void job_init(struct job *job);
void job_fini(struct job *job);

/* The file of that option, or -1. */
int job_file(const struct job *job, const char *option);

/* What the verifier runs: `verify_inputs`, or else the samples that were sent, or else -1. */
int job_verifier_inputs(const struct job *job);

bool wants_statistics(const struct options *options);

/* Whether its statistics answer all that these options would ask. */
bool job_has_statistics(const struct job *job, const struct options *options);
void job_drop_statistics(struct job *job);

void job_end_search_turn(struct job *job);

/* For a step outside the core. */
void job_tell_progress(const struct job *job, const char *step);
bool step_waits(const char *step);

/* The report of a job that has run, with its tuning and verification. A new reference, or NULL. */
json_t *job_report_to_json(const struct job *job);

#endif
