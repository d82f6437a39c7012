/* An archive's bytes for libarchive, in pieces so small that a bomb is noticed between two. */
#ifndef SERVER_FILES_ARCHIVE_SOURCE_H
#define SERVER_FILES_ARCHIVE_SOURCE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <archive.h>

#include "optimizer/base/status.h"
#include "server/config/config.h"
#include "server/files/gzip_check.h"

struct unpacking {
    int fd;
    const struct config *config; /* Its max_parts and max_upload_bytes hold. */
    const char *folder;          /* For files that have no name. */
    bool is_local;               /* The user's own file, and no client's upload. */
    const atomic_bool *cancel;
    int client_socket; /* -1 for none. */
};

struct archive_source {
    struct unpacking unpacking;
    const char *noun;        /* "tar" or "zip" */
    struct archive *archive; /* Its members. */
    struct archive *inflater;
    struct gzip_check gzip;
    bool is_zip, is_gzip, is_open;
    int64_t offset, released, size;
    uint64_t given_bytes;
    uint64_t header_end;  /* While a header is read, how far given_bytes may go. Else 0. */
    struct error trouble; /* Why a read was refused, if it was. */
    char block[256 << 10];
};

/* Leaves `source` NULL if the file is no archive. */
MUST_CHECK enum status archive_source_create(const struct unpacking *unpacking,
                                             struct archive_source **source, struct error *err);

/* `entry` is NULL after the last. */
MUST_CHECK enum status archive_source_next(struct archive_source *source,
                                           struct archive_entry **entry, struct error *err);

/* Fails once the client has hung up, or the job is cancelled. */
MUST_CHECK enum status archive_source_poll(const struct archive_source *source, struct error *err);

/* Why libarchive has failed. */
enum status archive_source_failure(const struct archive_source *source, struct error *err);

enum status archive_source_too_large(const struct archive_source *source, struct error *err);

void archive_source_destroy(struct archive_source *source);

#endif
