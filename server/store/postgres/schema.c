#include "server/store/postgres/schema.h"

#include "server/store/schema.h"
#include "server/store/table.h"

/* The lock's number is "onnxfuse" in ASCII. A schema made beforehand needs no right to make one. */
#define BEGIN_MIGRATION                                                                            \
    "BEGIN; SELECT pg_advisory_xact_lock(x'6f6e6e7866757365'::bigint);"                            \
    "DO $$ BEGIN IF to_regnamespace('onnxfuse') IS NULL THEN"                                      \
    "  CREATE SCHEMA onnxfuse; END IF; END $$;"                                                    \
    "CREATE TABLE IF NOT EXISTS migrations (version bigint PRIMARY KEY);"                          \
    "SELECT coalesce(max(version), 0) FROM migrations"

/* It looks first, as CREATE INDEX would lock the table. After a failure the next start tries. */
#define ADD_INDEXES                                                                                \
    "DO $$ BEGIN IF to_regclass('jobs_by_source_and_state') IS NULL THEN " INDEX_BY_SOURCE         \
    ";" INDEX_BY_SOURCE_AND_STATE "; END IF;"                                                      \
    " EXCEPTION WHEN query_canceled OR OTHERS"                                                     \
    " THEN RAISE WARNING 'onnxfuse cannot index its jobs by source: %', SQLERRM; END $$"

static const char *const creation[] = {
    "CREATE FUNCTION now_ms() RETURNS bigint STABLE LANGUAGE sql"
    "  AS 'SELECT floor(extract(epoch FROM statement_timestamp()) * 1000)::bigint';"
    "CREATE TABLE jobs ("
    "  sequence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
    "  id text NOT NULL UNIQUE,"
    "  source text NOT NULL,"
    "  name bytea,"
    "  state text NOT NULL,"
    "  created_ms bigint NOT NULL,"
    "  started_ms bigint,"
    "  finished_ms bigint,"
    "  not_before_ms bigint NOT NULL DEFAULT 0,"
    "  lease_until_ms bigint,"
    "  attempt bigint NOT NULL DEFAULT 0,"
    "  crashes bigint NOT NULL DEFAULT 0,"
    "  idempotency_key text UNIQUE,"
    "  fingerprint bigint,"
    "  stored_bytes bigint NOT NULL,"
    "  result_bytes bigint NOT NULL DEFAULT 0,"
    "  result_is_tar bigint NOT NULL DEFAULT 0,"
    "  options text NOT NULL,"
    "  counters text,"
    "  error text,"
    "  input_names bytea,"
    "  report text,"
    "  origin text,"
    "  callback_url text,"
    "  callback_attempts bigint NOT NULL DEFAULT 0,"
    "  callback_due_ms bigint,"
    "  excused bigint NOT NULL DEFAULT 0);"
    "CREATE INDEX jobs_by_state ON jobs (state, sequence);"
    "CREATE INDEX jobs_to_claim ON jobs ((crashes = 0), sequence) WHERE state = 'queued';"
    "CREATE INDEX jobs_by_end ON jobs (finished_ms) WHERE finished_ms IS NOT NULL;"
    "CREATE INDEX results_by_end ON jobs (finished_ms) WHERE result_bytes > 0;"
    "CREATE INDEX callbacks_by_due ON jobs (callback_due_ms)"
    "  WHERE callback_due_ms IS NOT NULL AND finished_ms IS NOT NULL;"

    "CREATE TABLE totals (state text PRIMARY KEY, jobs bigint DEFAULT 0, bytes bigint DEFAULT 0);"
    "INSERT INTO totals (state)"
    "  VALUES ('queued'), ('running'), ('succeeded'), ('failed'), ('cancelled');"
    "CREATE FUNCTION count_job() RETURNS trigger LANGUAGE plpgsql"
    "  SET search_path = onnxfuse AS $$ BEGIN"
    /* One row serves as the lock of all, or a claim and a release could deadlock. */
    "  PERFORM FROM totals WHERE state = 'queued' FOR UPDATE;"
    "  UPDATE totals SET jobs = jobs - 1, bytes = bytes - old.stored_bytes WHERE state = old.state;"
    "  UPDATE totals SET jobs = jobs + 1, bytes = bytes + new.stored_bytes WHERE state = new.state;"
    "  RETURN NULL;"
    "END $$;"
    "CREATE TRIGGER job_counted AFTER INSERT OR DELETE OR UPDATE OF state, stored_bytes ON jobs"
    "  FOR EACH ROW EXECUTE FUNCTION count_job();"

    /* Its objects have a folder of their own, so that another database's sweep spares them. */
    "CREATE TABLE store (url text, folder text NOT NULL, sweep_due_ms bigint NOT NULL);"
    "INSERT INTO store VALUES (NULL, left(gen_random_uuid()::text, 8), 0)",
    NULL,
};

static const char *const migrations[] = {NULL};

static const struct schema schema = {
    .creation = creation, .oldest_version = 2, .migrations = migrations, .place = "database"};

enum status postgres_migrate(PGconn *link, struct error *err)
{
    int64_t found = 0;
    struct statement begin = {
        .sql = BEGIN_MIGRATION, .on_row = row_read_integer, .context = &found};
    const char *const *steps;
    if (link_run(link, &begin, err) || schema_steps(&schema, found, &steps, err))
        return err->status;
    for (; *steps; steps++) {
        if (link_run(link, &(struct statement){.sql = *steps}, err))
            return err->status;
    }
    /* The table has a row for each version up to the store's. */
    struct statement note = {
        .sql = "INSERT INTO migrations SELECT generate_series(?::bigint, ?::bigint)",
        .parameters = SQL_PARAMETERS(SQL_INTEGER(found + 1), SQL_INTEGER(schema_version(&schema)))};
    if (link_run(link, &note, err) || link_run(link, &(struct statement){.sql = ADD_INDEXES}, err))
        return err->status;
    return link_run(link, &(struct statement){.sql = "COMMIT"}, err);
}
