/*
 * Where jobs and their files are kept. Any thread may call any operation, and each is atomic.
 * Nothing here speaks of paths or of SQL: files go in and come out as descriptors.
 *
 * An operation that fills a record leaves it all zeros if it fails or no job fits.
 */
#ifndef SERVER_STORE_STORE_H
#define SERVER_STORE_STORE_H

#include "optimizer/base/status.h"
#include "server/store/record.h"

/* A job that was running at so many deaths of the process is taken for their cause. */
#define STORE_CRASHES_MAX 3

/* So that a renewal or two may fail or be late. */
#define STORE_RENEWALS_PER_LEASE 4

/* With less free room than this, a disk takes no new job. */
#define STORE_FLOOR_BYTES (UINT64_C(256) << 10)

struct store;

struct store_input {
    const char *name; /* Any bytes. */
    int fd;           /* Borrowed. */
};

struct store_submission {
    const struct record *record; /* All that is known of a job before it runs. */
    const char *key;             /* The idempotency key, or NULL. */
    const struct store_input *inputs;
    size_t input_count; /* May be 0 for a job with an origin. */
};

struct store_filter {
    enum job_state state; /* STATE_COUNT for any. */
    const char *source;   /* NULL for any. */
    int64_t before;       /* A sequence number. */
    int64_t limit;
};

struct store_totals {
    uint64_t jobs[STATE_COUNT];
    uint64_t bytes[STATE_COUNT];
};

/* Owns `fd` even if it fails. */
typedef enum status (*input_fn)(void *context, size_t index, const char *name, int fd,
                                struct error *err);

/* Parsing the options and the counters would be most of a list's work, so they come as JSON text.
 */
struct listed_job {
    struct record record; /* Without those two, and of an error only its code and detail. */
    const char *options, *counters;
    const char *report_head; /* The first 128 bytes or so of its report, if it has one. */
};

typedef void (*listed_fn)(void *context, const struct listed_job *job);

struct store_ops {
    /* Fails if a job with an upload of this size, which is yet to come, could not be stored now. */
    enum status (*admit)(struct store *store, uint64_t upload_bytes, struct error *err);

    /* Durable on return. If the key is taken, nothing is added and `stored` is the job with it. */
    enum status (*add)(struct store *store, const struct store_submission *submission,
                       struct record *stored, struct error *err);

    /* Adds a job that has ended and has no files. A power cut may lose it, and a disk that is
     * short of room refuses it. */
    enum status (*add_ended)(struct store *store, const struct record *record, const char *report,
                             struct error *err);

    enum status (*find)(struct store *store, const char *id, struct record *record,
                        struct error *err);
    enum status (*find_key)(struct store *store, const char *key, struct record *record,
                            struct error *err);

    /* Newest first. `visit` may not use the store. */
    enum status (*list)(struct store *store, const struct store_filter *filter, listed_fn visit,
                        void *context, struct error *err);

    enum status (*totals)(struct store *store, struct store_totals *totals, struct error *err);

    /* Starts the next queued job in one of these LANE_BITs. Those that saw a crash go first. */
    enum status (*claim)(struct store *store, unsigned lanes, struct record *record,
                         struct error *err);

    /* Extends the lease on a claimed job. STATUS_CANCELLED if that attempt no longer has it. */
    enum status (*renew)(struct store *store, const struct record *record, struct error *err);

    /* Hands over the inputs in the order in which they were added. */
    enum status (*open_inputs)(struct store *store, const char *id, input_fn take, void *context,
                               struct error *err);

    /*
     * Ends a claimed job as the record says, durably, and drops its inputs. `report` may be NULL
     * and `result_fd` -1. Like `release`, it does nothing unless that attempt is still running;
     * a shared store then gives STATUS_CANCELLED.
     */
    enum status (*finish)(struct store *store, const struct record *record, const char *report,
                          int result_fd, struct error *err);

    /* Queues a claimed job again with the record's error and counts, to start after the delay. */
    enum status (*release)(struct store *store, const struct record *record, int64_t delay_ms,
                           struct error *err);

    /* Fills the record only if the job had not ended. */
    enum status (*cancel)(struct store *store, const char *id, struct record *record,
                          struct error *err);

    /* For a job that has ended. */
    enum status (*remove)(struct store *store, const char *id, struct error *err);

    /* A file that stays readable even if the job is removed, or -1 if there is none. */
    enum status (*open_result)(struct store *store, const char *id, int *fd, struct error *err);

    /* Exactly `size` bytes of a result. A store has either this or `open_result`. */
    enum status (*read_result)(struct store *store, const struct record *record, uint64_t offset,
                               void *buffer, size_t size, struct error *err);

    /* JSON text that the caller frees, or NULL if there is none. */
    enum status (*read_report)(struct store *store, const char *id, char **report,
                               struct error *err);

    /*
     * Removes the job that ended first, if that was before `before_ms` or the ended jobs hold more
     * than `max_bytes`. The newest result is never removed for its size.
     */
    enum status (*expire_one)(struct store *store, int64_t before_ms, uint64_t max_bytes,
                              struct record *removed, struct error *err);

    /* A job that has ended and whose callback is due. Counts a try, and makes it due after
     * `hold_ms`. */
    enum status (*claim_callback)(struct store *store, int64_t hold_ms, struct record *record,
                                  struct error *err);

    /* Makes the callback due after the delay or, if that is negative, never again. */
    enum status (*settle_callback)(struct store *store, const char *id, int64_t delay_ms,
                                   struct error *err);

    void (*destroy)(struct store *store);
};

/* The first member of every implementation. */
struct store {
    const struct store_ops *ops;
    int64_t lease_ms; /* How long a claim lasts unless it is renewed, or 0 for ever. */
};

/* Whether other processes change its jobs too. */
static inline bool store_is_shared(const struct store *store)
{
    return store->lease_ms > 0;
}

#endif
