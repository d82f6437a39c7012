/* Small file system helpers that the command line and the service share. */
#ifndef SERVER_BASE_FILES_H
#define SERVER_BASE_FILES_H

#include <stdbool.h>
#include <stddef.h>

#include "optimizer/base/status.h"

/* $TMPDIR, or else /tmp. */
const char *temporary_folder(void);

/* What follows the last slash. */
const char *path_file_name(const char *path);

/* Says "cannot VERB PATH: " and what errno means. */
enum status file_error(struct error *err, const char *verb, const char *path);

/* A file without a name, which therefore cannot outlive its descriptor. */
MUST_CHECK enum status file_open_nameless(const char *folder, int *fd, struct error *err);

/* `name` is what an error calls the file. */
MUST_CHECK enum status file_write(int fd, const char *name, const void *bytes, size_t size,
                                  struct error *err);

/* Gives an open file a name in the folder. It must be of that file system, and named or O_TMPFILE.
 */
bool file_link(int fd, int folder, const char *name);

/* Copies all of `source`, whatever its position. On failure errno says why. */
bool file_copy(int source, int target);

#endif
