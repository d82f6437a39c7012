/* Jobs that are stored: they survive a restart, and run when a worker is free. */
#ifndef SERVER_QUEUE_QUEUE_H
#define SERVER_QUEUE_QUEUE_H

#include "server/config/config.h"
#include "server/job/pool.h"
#include "server/monitor/snapshot.h"
#include "server/queue/runners.h"
#include "server/store/store.h"

struct queue;

/* Opens the store, which is shared if there is a database_url, and resumes the jobs in it. */
MUST_CHECK enum status queue_start(const struct config *config, struct pool *pool,
                                   struct queue **queue, struct error *err);

/* Fails if a job with an upload of this size could not be stored now. */
MUST_CHECK enum status queue_admit(struct queue *queue, uint64_t upload_bytes, struct error *err);

/*
 * Stores a job durably, and fills `stored`. If a job already has the idempotency key, `stored` is
 * that one instead, and `is_other_request` says whether it was asked to do something else.
 */
MUST_CHECK enum status queue_submit(struct queue *queue, const char *id, const char *key,
                                    const struct job *job, struct record *stored,
                                    bool *is_other_request, struct error *err);

/* Fills the record only if the job had not ended. */
MUST_CHECK enum status queue_cancel(struct queue *queue, const char *id, struct record *record,
                                    struct error *err);

/* For looking at jobs. It has every one that queue_record was given before this call. */
struct store *queue_store(struct queue *queue);

struct runners *queue_runners(struct queue *queue);

/* Stored jobs and all others share it, so that one set of limits holds for them together. */
struct workplace queue_workplace(const struct queue *queue);

/* Keeps the outcome of a job that ran for /optimize, without its model. `failure` may be NULL. */
void queue_record(struct queue *queue, const char *id, const struct job *job,
                  const struct error *failure);

/* Fails if the store cannot be read. */
MUST_CHECK enum status queue_totals(struct queue *queue, struct queue_totals *totals,
                                    struct error *err);

/* Starts no further job, and ends the streams of events. */
void queue_close(struct queue *queue);

/* Jobs that are still running are interrupted, and run again after the next start. */
void queue_stop(struct queue *queue);

void queue_destroy(struct queue *queue);

#endif
