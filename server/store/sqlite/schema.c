#include "server/store/sqlite/schema.h"

#include <stddef.h>

static const char *const creation[] = {
    "CREATE TABLE jobs ("
    "  sequence INTEGER PRIMARY KEY AUTOINCREMENT,"
    "  id TEXT NOT NULL UNIQUE,"
    "  source TEXT NOT NULL,"
    "  state TEXT NOT NULL,"
    "  created_ms INTEGER NOT NULL,"
    "  started_ms INTEGER,"
    "  finished_ms INTEGER,"
    "  not_before_ms INTEGER NOT NULL DEFAULT 0,"
    "  attempt INTEGER NOT NULL DEFAULT 0,"
    "  crashes INTEGER NOT NULL DEFAULT 0,"
    "  idempotency_key TEXT UNIQUE,"
    "  fingerprint INTEGER,"
    "  stored_bytes INTEGER NOT NULL,"
    "  result_bytes INTEGER NOT NULL DEFAULT 0,"
    "  result_is_tar INTEGER NOT NULL DEFAULT 0,"
    "  options TEXT NOT NULL,"
    "  counters TEXT,"
    "  error TEXT,"
    "  input_names BLOB," /* Each ends in a NUL. */
    "  report TEXT,"
    "  name TEXT,"
    "  origin TEXT,"
    "  callback_url TEXT,"
    "  callback_attempts INTEGER NOT NULL DEFAULT 0,"
    "  callback_due_ms INTEGER," /* NULL if none is owed. */
    "  excused INTEGER NOT NULL DEFAULT 0);"
    "CREATE INDEX jobs_by_state ON jobs (state, sequence);"
    "CREATE INDEX jobs_by_end ON jobs (finished_ms) WHERE finished_ms IS NOT NULL;"
    "CREATE INDEX results_by_end ON jobs (finished_ms) WHERE result_bytes > 0;"
    "CREATE INDEX callbacks_by_due ON jobs (callback_due_ms)"
    "  WHERE callback_due_ms IS NOT NULL AND finished_ms IS NOT NULL",

    /* Every submission and every scrape asks for these, so they are not counted anew each time. */
    "CREATE TABLE totals (state TEXT PRIMARY KEY, jobs INTEGER DEFAULT 0, bytes INTEGER DEFAULT 0);"
    "INSERT INTO totals (state)"
    "  VALUES ('queued'), ('running'), ('succeeded'), ('failed'), ('cancelled');"
    "CREATE TRIGGER job_added AFTER INSERT ON jobs BEGIN"
    "  UPDATE totals SET jobs = jobs + 1, bytes = bytes + new.stored_bytes WHERE state = new.state;"
    "END;"
    "CREATE TRIGGER job_changed AFTER UPDATE ON jobs BEGIN"
    "  UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.stored_bytes WHERE state = old.state;"
    "  UPDATE totals SET jobs = jobs + 1, bytes = bytes + new.stored_bytes WHERE state = new.state;"
    "END;"
    "CREATE TRIGGER job_removed AFTER DELETE ON jobs BEGIN"
    "  UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.stored_bytes WHERE state = old.state;"
    "END",
    NULL,
};

static const char *const migrations[] = {NULL};

const struct schema local_schema = {
    .creation = creation, .oldest_version = 3, .migrations = migrations, .place = "data directory"};
