/*
 * The local store from inside. A file is written before the row that needs it and removed after,
 * so a crash can leave a file too many, which the next start removes, but never one too few.
 */
#ifndef SERVER_STORE_SQLITE_LOCAL_OPS_H
#define SERVER_STORE_SQLITE_LOCAL_OPS_H

#include "server/store/sqlite/database.h"
#include "server/store/sqlite/folder.h"
#include "server/store/sqlite/space.h"
#include "server/store/table.h"

struct local_store {
    struct table table;
    int files_fd; /* Also holds the lock. */
    struct space space;
    struct database database;
};

static inline struct local_store *as_local(struct store *store)
{
    return (struct local_store *)store;
}

enum status local_admit(struct store *store, uint64_t upload_bytes, struct error *err);
enum status local_add_ended(struct store *store, const struct record *record, const char *report,
                            struct error *err);
enum status local_add(struct store *store, const struct store_submission *submission,
                      struct record *stored, struct error *err);
enum status local_claim(struct store *store, unsigned lanes, struct record *record,
                        struct error *err);
enum status local_renew(struct store *store, const struct record *record, struct error *err);
enum status local_finish(struct store *store, const struct record *record, const char *report,
                         int result_fd, struct error *err);
enum status local_cancel(struct store *store, const char *id, struct record *record,
                         struct error *err);
enum status local_remove(struct store *store, const char *id, struct error *err);
enum status local_expire_one(struct store *store, int64_t before_ms, uint64_t max_bytes,
                             struct record *removed, struct error *err);
enum status local_open_input(struct store *store, const char *id, size_t index, int *fd,
                             struct error *err);
enum status local_open_result(struct store *store, const char *id, int *fd, struct error *err);

#endif
