/* One model or a folder of them, with what is asked of it, and what has come of that. pipeline.h
 * runs it. */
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

struct job_folder;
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
    end_fn fetch; /* If it leaves the job with no model and no folder, the job has succeeded. */
    name_data_fn name_data;
    end_fn check;   /* Sees the result before the wait for a verdict. */
    end_fn publish; /* Gets a result that has passed `require` and `verify`. */
    void *context;
    bool needs_no_spill; /* The bytes go nowhere. */
    bool writes_once;    /* The caller's own thread may make costly weights as it writes. */

    /* These are for a folder. */
    end_fn prepare; /* Sees its members before the first model's turn. */
    /* Opens a file of the result for the job to keep. Without it, they are nameless. */
    enum status (*create_file)(void *context, const char *path, int *fd, struct error *err);
    void (*tell)(void *context, const char *model, bool is_accepted); /* After each turn. */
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
    struct job_folder *folder; /* NULL unless the option `folder` is set and the job has run. */
    uint64_t excused;          /* Required passes that this model need not meet. */
    const char *data_name;     /* The result's, or NULL for DEFAULT_DATA_NAME. */
    char data_path[2 * MEMBER_PATH_MAX_BYTES]; /* See data_name.h. */
    json_t *notes;        /* Those of the report that the core cannot know, or NULL. */
    json_t *verification; /* NULL unless there is a verdict. */
    json_t *tuning;       /* NULL unless it has searched. */
    int64_t samples_ms, search_ms, verify_ms;
};

/* That of the service's jobs. */
struct workplace workplace_of(const struct config *config, struct pool *pool,
                              struct verifier *verifier);

void job_init(struct job *job);
void job_fini(struct job *job);

/* Drops the result and, for the next of a folder's models, all else that belongs to one. */
void job_forget_result(struct job *job);
void job_forget_model(struct job *job);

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

MUST_CHECK enum status job_add_note(struct job *job, const char *option, const char *message,
                                    struct error *err);

/* The model's report or a folder's totals. NULL if the job has come to none. */
const struct report *job_report(const struct job *job);

/* Borrowed. For a folder it is that of the model that fared worst. NULL if there is none. */
const json_t *job_verification(const struct job *job);

/* The whole report, and that of the model in turn. New references, or NULL. */
json_t *job_report_to_json(const struct job *job);
json_t *job_model_report_to_json(const struct job *job);

#endif
