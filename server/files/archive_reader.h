/* Unpacks a tar, plain or compressed, or a zip, into files that have no name on disk. */
#ifndef SERVER_FILES_ARCHIVE_READER_H
#define SERVER_FILES_ARCHIVE_READER_H

#include "server/files/archive_source.h"
#include "server/files/data_files.h"

/*
 * Adds each file and each empty folder to `members` under its path, but for macOS's attributes. It
 * uses up an upload's content on the way. A file that is no archive is left as it is.
 */
MUST_CHECK enum status archive_unpack(const struct unpacking *unpacking, struct data_files *members,
                                      bool *is_archive, struct error *err);

#endif
