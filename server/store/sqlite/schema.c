#include "server/store/sqlite/schema.h"

#include "server/store/statement.h"

/* Append only: a database that exists has already run the earlier ones. */
const char *const schema_migrations[] = {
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
    "  report TEXT);"
    "CREATE INDEX jobs_by_state ON jobs (state, sequence);"
    "CREATE INDEX jobs_by_end ON jobs (finished_ms) WHERE finished_ms IS NOT NULL;"
    "CREATE INDEX results_by_end ON jobs (finished_ms) WHERE result_bytes > 0;"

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

    "ALTER TABLE jobs ADD COLUMN name TEXT;"
    "ALTER TABLE jobs ADD COLUMN origin TEXT;"
    "ALTER TABLE jobs ADD COLUMN callback_url TEXT;"
    "ALTER TABLE jobs ADD COLUMN callback_attempts INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD COLUMN callback_due_ms INTEGER;" /* NULL if none is owed. */
    "CREATE INDEX callbacks_by_due ON jobs (callback_due_ms)"
    "  WHERE callback_due_ms IS NOT NULL AND finished_ms IS NOT NULL",

    "ALTER TABLE jobs ADD COLUMN excused INTEGER NOT NULL DEFAULT 0",
};

const size_t schema_migration_count = COUNT_OF(schema_migrations);
