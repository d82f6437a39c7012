/* Unpacks an uploaded tar, plain or gzipped, into files that have no name on disk. */
#ifndef SERVER_FILES_TAR_READER_H
#define SERVER_FILES_TAR_READER_H

#include <stdatomic.h>

#include "server/config/config.h"
#include "server/files/data_files.h"

/*
 * Adds each regular member to `members` under its path, and uses up the file's content on the way.
 * A file that is no tar is left as it is. A few bytes of gzip can be a long task, so it stops if
 * the client hangs up or `cancel` is set.
 */
MUST_CHECK enum status tar_unpack(int fd, int client_socket, const atomic_bool *cancel,
                                  const struct config *config, struct data_files *members,
                                  bool *is_tar, struct error *err);

#endif
