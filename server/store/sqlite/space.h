/* Keeps the local store able to work on a disk that fills up. It never removes a job. */
#ifndef SERVER_STORE_SQLITE_SPACE_H
#define SERVER_STORE_SQLITE_SPACE_H

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "optimizer/base/status.h"

struct local_store;

struct space {
    char folder[PATH_MAX];
    pthread_mutex_t lock; /* Guards what follows. */
    int reserve_fd;       /* Holds room to start and to remove jobs. It outlasts the process. */
    bool has_indexes;
};

/* Before the database is opened, which needs room too. It creates nothing. */
void space_begin_start(struct space *space);

/* Once the database is open and put right. */
MUST_CHECK enum status space_end_start(struct local_store *local, struct error *err);

/* After the database is closed. */
void space_fini(struct space *space);

/* True if what ended with this status is worth another try, which space_reclaim must follow. */
bool space_lend(struct space *space, enum status status);
void space_reclaim(struct space *space);

/* Catches up on what a lack of room has put off, or gives room back if it is short. */
void space_tend(struct local_store *local);

/* Fails unless a job with so large inputs could run, once `unwritten_bytes` are on the disk. */
MUST_CHECK enum status space_admit_job(struct local_store *local, uint64_t input_bytes,
                                       uint64_t unwritten_bytes, struct error *err);

/* Fails if the record would leave less room than the database takes. */
MUST_CHECK enum status space_admit_history(struct local_store *local, uint64_t size_bytes,
                                           struct error *err);

#endif
