/*
 * A stored job whose model is fetched rather than uploaded. Its record's `origin` is a JSON object
 * whose "kind" names a source (source.h). Clients see all of it but the member "private".
 */
#ifndef SERVER_SOURCES_ORIGIN_H
#define SERVER_SOURCES_ORIGIN_H

#include "server/job/job.h"
#include "server/store/store.h"

/* One attempt at such a job. Changes to record->origin are stored when the job ends. */
struct origin_run {
    const struct config *config;
    struct store *store;
    struct record *record;
    struct job *job;       /* It has its options and limits. */
    uint64_t budget_bytes; /* What is left of max_upload_bytes. */
    void *state;           /* The source's own. */
};

/* A text in the origin, or an empty one. */
const char *origin_text(const struct origin_run *run, const char *key);

/* Takes the value. */
MUST_CHECK enum status origin_note(struct origin_run *run, const char *key, json_t *value,
                                   struct error *err);

/* Notes a registry's address as "registry", without any user or password in it. */
MUST_CHECK enum status origin_note_registry(struct origin_run *run, const char *address,
                                            struct error *err);

/* Notes the reason as "skipped". */
MUST_CHECK enum status origin_skip(struct origin_run *run, const char *reason, struct error *err);

/* Downloads the file at a location that the model gives. `fd` is -1 if there is none. */
typedef enum status (*origin_data_fn)(struct origin_run *run, const char *location, int *fd,
                                      struct error *err);

/* Fetches each data file of job->model_fd. No location that it passes on leaves the folder. */
MUST_CHECK enum status origin_fetch_data(struct origin_run *run, origin_data_fn fetch,
                                         struct error *err);

/* Gives the job its `samples`, if the origin has a "samples_artifact". */
MUST_CHECK enum status origin_fetch_samples(struct origin_run *run, origin_data_fn fetch,
                                            struct error *err);

/* A source's `explain`: an error that the samples may have caused comes to name their file. */
void origin_explain_samples(struct origin_run *run, struct error *err);

/*
 * For just before the step that makes a result public. It fails unless the result is verified or
 * the origin has "publish_unverified", and with STATUS_CANCELLED if this worker has lost the job.
 */
MUST_CHECK enum status origin_may_publish(struct origin_run *run, struct error *err);

/* A nameless file with one part of the result, or -1 if the result has no such part. */
enum result_part { PART_OF_MODEL, PART_OF_DATA, PART_OF_REPORT };
MUST_CHECK enum status origin_open_result(const struct origin_run *run, enum result_part part,
                                          int *fd, struct error *err);

struct origin_job {
    const char *source; /* The hook's name. */
    const char *key;    /* Of any length. While a job with this key is kept, no other is added. */
    const char *name;
    json_t *origin, *options; /* Borrowed. */
};

struct origin_receipt {
    char id[RECORD_ID_LENGTH + 1];
    bool is_new;
};

/* Stores a job durably. STATUS_UNREACHABLE while max_queued_jobs are queued. */
MUST_CHECK enum status origin_enqueue(const struct config *config, struct store *store,
                                      const struct origin_job *job, struct origin_receipt *receipt,
                                      struct error *err);

#endif
