/* No released store needs a migration yet, so these are of a made-up schema. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <criterion/criterion.h>

#include "server/base/files.h"
#include "server/store/sqlite/database.h"

#define STEPS(...)                                                                                 \
    (const char *const[])                                                                          \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }
#define DOUBLE "UPDATE t SET n = n * 2"
#define ADD_ONE "UPDATE t SET n = n + 1"

static char path[4096];

static void create_file(void)
{
    snprintf(path, sizeof path, "%s/onnxfuse-schema-XXXXXX", temporary_folder());
    cr_assert_eq(close(mkstemp(path)), 0);
}

static void remove_file(void)
{
    unlink(path);
}

TestSuite(schema, .init = create_file, .fini = remove_file);

/* The version times 100, plus the table's number. It is -1 if the database does not open. */
static int64_t open_with(const char *const *migrations)
{
    struct schema schema = {.creation = STEPS("CREATE TABLE t (n)", "INSERT INTO t VALUES (5)"),
                            .oldest_version = 3,
                            .migrations = migrations,
                            .place = "file"};
    int64_t state = -1;
    struct statement query = {.access = ACCESS_READ,
                              .sql = "SELECT user_version * 100 + n FROM t, pragma_user_version",
                              .on_row = row_read_integer,
                              .context = &state};
    struct database database;
    struct error err;
    if (!database_init(&database, path, &schema, &err))
        cr_assert_eq(database_run(&database, &query, &err), STATUS_OK, "%s", err.message);
    database_fini(&database);
    return state;
}

Test(schema, a_new_store_runs_no_migration)
{
    cr_assert_eq(open_with(STEPS(DOUBLE, ADD_ONE)), 505);
}

Test(schema, each_migration_runs_once)
{
    cr_assert_eq(open_with(STEPS(NULL)), 305);
    cr_assert_eq(open_with(STEPS(DOUBLE)), 410);
    cr_assert_eq(open_with(STEPS(DOUBLE, ADD_ONE, DOUBLE)), 622);
    cr_assert_eq(open_with(STEPS(DOUBLE, ADD_ONE, DOUBLE)), 622);
}

Test(schema, a_failed_migration_undoes_those_before_it)
{
    cr_assert_eq(open_with(STEPS(NULL)), 305);
    cr_assert_eq(open_with(STEPS(DOUBLE, "DROP TABLE absent")), -1);
    cr_assert_eq(open_with(STEPS(NULL)), 305);
}
