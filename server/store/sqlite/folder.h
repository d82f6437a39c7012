/* The files of stored jobs, in one folder: ID.0, ID.1 and so on for the inputs, and ID.result. */
#ifndef SERVER_STORE_SQLITE_FOLDER_H
#define SERVER_STORE_SQLITE_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

/* The index of a job's result. Lower ones are those of its inputs. */
#define FOLDER_RESULT SIZE_MAX

/* Opens the folder `name` in `parent_fd`, and creates it durably if need be. */
MUST_CHECK enum status folder_open(int parent_fd, const char *name, int *folder, struct error *err);

/* Keeps the content of `fd` durably. Its name is durable after folder_sync. */
MUST_CHECK enum status folder_keep(int folder, const char *id, size_t index, int fd,
                                   struct error *err);
MUST_CHECK enum status folder_sync(int folder, struct error *err);

/* Like open(2). */
int folder_open_file(int folder, const char *id, size_t index);

/* A file that these fail to remove is left to the next sweep. */
void folder_drop_inputs(int folder, const char *id);
void folder_drop_result(int folder, const char *id);

typedef enum status (*is_needed_fn)(void *context, const char *id, bool is_result, bool *is_needed,
                                    struct error *err);

/* Removes the files that no job needs. Those whose names are not of our making stay. */
MUST_CHECK enum status folder_sweep(int folder, is_needed_fn is_needed, void *context,
                                    struct error *err);

#endif
