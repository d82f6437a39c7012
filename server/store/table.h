/* The rows of jobs, which both stores keep alike. Each adds its own database and files. */
#ifndef SERVER_STORE_TABLE_H
#define SERVER_STORE_TABLE_H

#include "server/store/statement.h"
#include "server/store/store.h"

/* The first member of both. */
struct table {
    struct store store;
    enum status (*run)(struct store *store, const struct statement *statement, struct error *err);
    enum status (*open_input)(struct store *store, const char *id, size_t index, int *fd,
                              struct error *err);
};

static inline struct table *as_table(struct store *store)
{
    return (struct table *)store;
}

#define RECORD_COLUMNS_WITH(error)                                                                 \
    " id, source, sequence, state, created_ms, started_ms, finished_ms, attempt, crashes,"         \
    " fingerprint, result_bytes, result_is_tar, options, counters, " error ", name,"               \
    " origin, callback_url, excused, callback_due_ms "
#define RECORD_COLUMNS RECORD_COLUMNS_WITH("error")

/*
 * These only make lists fast, so they belong to no version of the tables. A store that has no room
 * for them opens all the same, and can be cleared out.
 */
#define INDEX_BY_SOURCE "CREATE INDEX IF NOT EXISTS jobs_by_source ON jobs (source, sequence)"
#define INDEX_BY_SOURCE_AND_STATE                                                                  \
    "CREATE INDEX IF NOT EXISTS jobs_by_source_and_state ON jobs (source, state, sequence)"

/* The LANE_BIT of record_lane. Within a string of the compact JSON, a quote would be escaped. */
#define RECORD_LANE_BIT                                                                            \
    " (CASE WHEN options LIKE '%\"max_drift\":%' THEN 8"                                           \
    " WHEN origin IS NOT NULL THEN 4 WHEN options LIKE '%\"verify\":true%' "                       \
    "OR options LIKE '%\"samples\":\"%' THEN 2 ELSE 1 END) "

/* Runs a statement that gives RECORD_COLUMNS of at most one job. */
enum status table_fetch(struct store *store, enum access access, const char *sql,
                        const struct parameter *parameters, struct record *record,
                        struct error *err);

struct table_bytes {
    char *bytes; /* The caller frees them. */
    size_t size;
};

/* The names of a job's inputs, each ending in a NUL. There are no bytes once it has ended. */
enum status table_read_names(struct store *store, const char *id, struct table_bytes *names,
                             struct error *err);

enum status table_measure_inputs(const struct store_submission *submission, int64_t *size_bytes,
                                 struct error *err);

/* Counts a crash for each running job whose lease, if the store has any, ended before `now_ms`. */
enum status table_recover(struct store *store, int64_t now_ms, struct error *err);

/* The rest are members of struct store_ops, or the part of one that concerns the row. */

enum status table_find(struct store *store, const char *id, struct record *record,
                       struct error *err);
enum status table_find_key(struct store *store, const char *key, struct record *record,
                           struct error *err);
enum status table_list(struct store *store, const struct store_filter *filter, listed_fn visit,
                       void *context, struct error *err);
enum status table_totals(struct store *store, struct store_totals *totals, struct error *err);
enum status table_read_report(struct store *store, const char *id, char **report,
                              struct error *err);
enum status table_open_inputs(struct store *store, const char *id, input_fn take, void *context,
                              struct error *err);
enum status table_find_expired(struct store *store, int64_t before_ms, uint64_t max_bytes,
                               struct record *record, struct error *err);
enum status table_insert(struct store *store, const struct store_submission *submission,
                         struct record *stored, struct error *err);
enum status table_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err);
enum status table_mark_ended(struct store *store, const struct record *record, const char *report,
                             struct record *ended, struct error *err);
enum status table_release(struct store *store, const struct record *record, int64_t delay_ms,
                          struct error *err);
enum status table_mark_cancelled(struct store *store, const char *id, struct record *record,
                                 struct error *err);
enum status table_delete(struct store *store, const char *id, enum access access,
                         struct error *err);
enum status table_claim_callback(struct store *store, int64_t hold_ms, struct record *record,
                                 struct error *err);
enum status table_settle_callback(struct store *store, const char *id, int64_t delay_ms,
                                  struct error *err);

#endif
