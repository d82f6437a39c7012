/* The store of a single instance: SQLite and plain files, under DATA_DIR/jobs. */
#ifndef SERVER_STORE_SQLITE_LOCAL_H
#define SERVER_STORE_SQLITE_LOCAL_H

#include "server/store/store.h"

/* Fails if another process has it open. Puts right whatever a crash has left. */
MUST_CHECK enum status local_store_create(const char *data_dir, struct store **store,
                                          struct error *err);

#endif
