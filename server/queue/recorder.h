/* Writes the records of /optimize on a thread of its own, so that no answer waits for the disk. */
#ifndef SERVER_QUEUE_RECORDER_H
#define SERVER_QUEUE_RECORDER_H

#include "server/job/job.h"
#include "server/store/store.h"

struct recorder;

MUST_CHECK enum status recorder_create(struct store *store, struct recorder **recorder,
                                       struct error *err);

/* If the store has fallen far behind, the record is dropped and that is logged. */
void recorder_add(struct recorder *recorder, const char *id, const struct job *job,
                  const struct error *failure);

/* Waits for the records added so far, so that a client finds the job it has just been told of. */
void recorder_flush(struct recorder *recorder);

/* Writes what is left first. */
void recorder_destroy(struct recorder *recorder);

#endif
