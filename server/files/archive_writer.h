/* Packs files as the kind of archive that a name's suffix stands for. */
#ifndef SERVER_FILES_ARCHIVE_WRITER_H
#define SERVER_FILES_ARCHIVE_WRITER_H

#include "server/files/packed_file.h"

bool path_names_archive(const char *path);

/* `name` must be one of those. */
MUST_CHECK enum status archive_pack(const struct packed_file *files, size_t count, const char *name,
                                    int fd, struct error *err);

#endif
