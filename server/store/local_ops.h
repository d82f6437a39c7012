/*
 * The local store from inside. A file is written before the row that needs it and removed after,
 * so a crash can leave a file too many, which the next start removes, but never one too few.
 */
#ifndef SERVER_STORE_LOCAL_OPS_H
#define SERVER_STORE_LOCAL_OPS_H

#include "server/store/folder.h"
#include "server/store/schema.h"
#include "server/store/store.h"

struct local_store {
    struct store store;
    int files_fd; /* Also holds the lock. */
    struct database database;
};

static inline struct local_store *as_local(struct store *store)
{
    return (struct local_store *)store;
}

/* Runs a statement that gives RECORD_COLUMNS of at most one job. */
enum status local_fetch(struct store *store, enum access access, const char *sql,
                        const struct parameter *parameters, struct record *record,
                        struct error *err);

/* The rest are members of struct store_ops. */

enum status local_find(struct store *store, const char *id, struct record *record,
                       struct error *err);
enum status local_find_key(struct store *store, const char *key, struct record *record,
                           struct error *err);
enum status local_list(struct store *store, const struct store_filter *filter, record_fn visit,
                       void *context, struct error *err);
enum status local_totals(struct store *store, struct store_totals *totals, struct error *err);
enum status local_open_inputs(struct store *store, const char *id, input_fn take, void *context,
                              struct error *err);
enum status local_open_result(struct store *store, const char *id, int *fd, struct error *err);
enum status local_read_report(struct store *store, const char *id, char **report,
                              struct error *err);

enum status local_add(struct store *store, const struct store_submission *submission,
                      struct record *stored, struct error *err);
enum status local_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err);
enum status local_claim(struct store *store, struct record *record, struct error *err);
enum status local_renew(struct store *store, const struct record *record, struct error *err);
enum status local_claim_callback(struct store *store, int64_t hold_ms, struct record *record,
                                 struct error *err);
enum status local_settle_callback(struct store *store, const char *id, int64_t delay_ms,
                                  struct error *err);
enum status local_finish(struct store *store, const struct record *record, const char *report,
                         int result_fd, struct error *err);
enum status local_release(struct store *store, const struct record *record, int64_t delay_ms,
                          struct error *err);
enum status local_cancel(struct store *store, const char *id, struct record *record,
                         struct error *err);
enum status local_remove(struct store *store, const char *id, struct error *err);
enum status local_expire_one(struct store *store, int64_t before_ms, uint64_t max_bytes,
                             bool *removed, struct error *err);

#endif
