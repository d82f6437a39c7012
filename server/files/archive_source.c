#include "server/files/archive_source.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/system.h"

#define TAR_MAGIC_OFFSET 257
#define HEADER_MAX_BYTES ((uint64_t)1 << 20)
#define ZIP_DIRECTORY_BYTES_PER_MEMBER 1280 /* A zip lists all its members in one header. */
#define RELEASE_STEP_BYTES ((int64_t)64 << 20)

static const struct {
    const char *magic;
    int filter;
} compressions[] = {
    {"\x1f\x8b", ARCHIVE_FILTER_GZIP},
    {"BZh", ARCHIVE_FILTER_BZIP2},
    {"\x28\xb5\x2f\xfd", ARCHIVE_FILTER_ZSTD},
    {"\3757zXZ", ARCHIVE_FILTER_XZ},
};

static bool has_magic(int fd, off_t offset, const char *magic)
{
    char found[8] = {0};
    return pread(fd, found, strlen(magic), offset) > 0 && strcmp(found, magic) == 0;
}

static int filter_of(int fd)
{
    for (size_t i = 0; i < COUNT_OF(compressions); i++) {
        if (has_magic(fd, 0, compressions[i].magic))
            return compressions[i].filter;
    }
    return ARCHIVE_FILTER_NONE;
}

enum status archive_source_poll(const struct archive_source *source, struct error *err)
{
    struct pollfd client = {source->unpacking.client_socket, POLL_HANG_UP, 0};
    if (!atomic_load(source->unpacking.cancel) && poll(&client, 1, 0) <= 0)
        return STATUS_OK;
    return error_set(err, STATUS_CANCELLED, "the connection closed while the %s was unpacked",
                     source->noun);
}

enum status archive_source_too_large(const struct archive_source *source, struct error *err)
{
    return error_set(err, STATUS_LIMIT,
                     "the %s unpacks to more than %" PRIu64 " bytes, the limit max_upload_bytes",
                     source->noun, source->unpacking.config->max_upload_bytes);
}

/* Gives back the disk under what has been read, so that a tar does not need its size twice. */
static void release_behind(struct archive_source *source)
{
    if (!source->is_open || source->is_zip || source->unpacking.is_local ||
        source->offset - source->released < RELEASE_STEP_BYTES)
        return;
    /* The checksum is read once more. */
    if (source->size - source->offset < (int64_t)sizeof source->block)
        return;
    blocks_release(source->unpacking.fd, source->released, source->offset - source->released);
    source->released = source->offset;
}

static la_ssize_t read_file(struct archive *archive, void *context, const void **block)
{
    struct archive_source *source = context;
    /* Here, since compressed bytes can take long and yield nothing. */
    if (archive_source_poll(source, &source->trouble))
        return -1;
    release_behind(source);
    ssize_t size = pread(source->unpacking.fd, source->block, sizeof source->block, source->offset);
    if (size < 0)
        archive_set_error(archive, errno, "its copy on disk cannot be read");
    else
        source->offset += size;
    *block = source->block;
    return size;
}

static la_ssize_t read_inflated(struct archive *archive, struct archive *inflater,
                                const void **block)
{
    size_t size = 0;
    la_int64_t offset;
    int outcome = archive_read_data_block(inflater, block, &size, &offset);
    if (outcome == ARCHIVE_OK || outcome == ARCHIVE_EOF)
        return outcome == ARCHIVE_OK ? (la_ssize_t)size : 0;
    archive_copy_error(archive, inflater);
    return -1;
}

static enum status check_read(const struct archive_source *source, struct error *err)
{
    /* libarchive keeps a sparse member's map and a zip's directory in memory, however long. */
    if (source->header_end && source->given_bytes > source->header_end)
        return error_set(err, STATUS_LIMIT,
                         source->is_zip ? "the zip lists more members than the limit max_parts"
                                        : "a tar member has more than 1048576 bytes of headers");
    /* Members that share their bytes make a zip be read again and again. */
    if (source->given_bytes / 2 > source->unpacking.config->max_upload_bytes + HEADER_MAX_BYTES)
        return archive_source_too_large(source, err);
    return archive_source_poll(source, err);
}

static la_ssize_t read_block(struct archive *archive, void *context, const void **block)
{
    struct archive_source *source = context;
    if (check_read(source, &source->trouble))
        return -1;
    la_ssize_t size = source->inflater ? read_inflated(archive, source->inflater, block)
                                       : read_file(archive, source, block);
    source->given_bytes += size > 0 ? (uint64_t)size : 0;
    if (source->is_gzip && size > 0)
        gzip_check_add(&source->gzip, *block, (size_t)size);
    return size;
}

static la_int64_t seek(struct archive *archive, void *context, la_int64_t offset, int whence)
{
    (void)archive;
    struct archive_source *source = context;
    int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? source->offset : source->size;
    if (offset < -base || offset > source->size - base)
        return ARCHIVE_FATAL;
    return source->offset = base + offset;
}

/* Left to detect filters, libarchive would also undo gzip inside gzip, and multiply the work. */
static bool open_inflater(struct archive_source *source, int filter)
{
    struct archive_entry *entry;
    return archive_read_support_format_raw(source->inflater) == ARCHIVE_OK &&
           archive_read_append_filter(source->inflater, filter) == ARCHIVE_OK &&
           archive_read_open(source->inflater, source, NULL, read_file, NULL) == ARCHIVE_OK &&
           archive_read_next_header(source->inflater, &entry) == ARCHIVE_OK;
}

static bool open_members(struct archive_source *source)
{
    struct archive *archive = source->archive;
    bool is_ready = source->is_zip
                        ? archive_read_support_format_zip_seekable(archive) == ARCHIVE_OK &&
                              archive_read_set_seek_callback(archive, seek) == ARCHIVE_OK
                        : archive_read_support_format_tar(archive) == ARCHIVE_OK;
    return is_ready && archive_read_open(archive, source, NULL, read_block, NULL) == ARCHIVE_OK;
}

static enum status open_source(struct archive_source *source, int filter, struct error *err)
{
    struct stat info;
    if (fstat(source->unpacking.fd, &info) != 0)
        return error_from_errno(err, "examine the archive");
    source->size = info.st_size;
    source->archive = archive_read_new();
    source->inflater = filter ? archive_read_new() : NULL;
    if (!source->archive || (filter && !source->inflater))
        return error_no_memory(err);
    source->is_gzip = filter == ARCHIVE_FILTER_GZIP;
    if (source->is_gzip)
        gzip_check_init(&source->gzip);
    source->is_open = (!filter || open_inflater(source, filter)) && open_members(source);
    if (source->trouble.status)
        return archive_source_failure(source, err);
    if (source->is_zip && !source->is_open)
        return error_set(err, STATUS_NOT_ONNX,
                         "the file is a zip archive that is damaged or cut short");
    return STATUS_OK;
}

enum status archive_source_create(const struct unpacking *unpacking, struct archive_source **source,
                                  struct error *err)
{
    *source = NULL;
    /* The magic numbers spare a plain model the cost of setting up libarchive. */
    bool is_tar = has_magic(unpacking->fd, TAR_MAGIC_OFFSET, "ustar");
    bool is_zip = has_magic(unpacking->fd, 0, "PK\3\4");
    int filter = filter_of(unpacking->fd);
    if (!is_tar && !is_zip && !filter)
        return STATUS_OK;
    /* A few bytes of xz can ask for gigabytes of memory, and libarchive lets us set no limit. */
    if (filter == ARCHIVE_FILTER_XZ && !unpacking->is_local)
        return error_set(err, STATUS_NOT_ONNX,
                         "the file is compressed with xz, which the service does not unpack; send "
                         "a tar that is plain or compressed with gzip, bzip2 or Zstandard");
    struct archive_source *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(err);
    made->unpacking = *unpacking;
    made->is_zip = is_zip;
    made->noun = is_zip ? "zip" : "tar";
    enum status status = open_source(made, filter, err);
    if (!status && made->is_open)
        *source = made;
    else
        archive_source_destroy(made);
    return status;
}

enum status archive_source_failure(const struct archive_source *source, struct error *err)
{
    if (source->trouble.status) {
        *err = source->trouble;
        return err->status;
    }
    const char *cause = archive_error_string(source->archive);
    return error_set(err, STATUS_INVALID_REQUEST, "the %s is damaged or cut short: %.300s",
                     source->noun, cause ? cause : "it ends early");
}

static bool has_right_checksum(const struct archive_source *source)
{
    uint8_t trailer[GZIP_TRAILER_BYTES];
    off_t start = archive_filter_bytes(source->inflater, -1) - GZIP_TRAILER_BYTES;
    return pread(source->unpacking.fd, trailer, sizeof trailer, start) == GZIP_TRAILER_BYTES &&
           gzip_check_passes(&source->gzip, trailer);
}

static enum status check_end(struct archive_source *source, struct error *err)
{
    /* To libarchive, a tar that is cut between two members is whole. */
    if (archive_filter_bytes(source->archive, 0) == archive_read_header_position(source->archive))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the tar is damaged or cut short: it has no end mark");
    /* A compressed stream has its checksum after the tar's end. */
    for (la_ssize_t size = source->inflater != NULL; size;) {
        const void *block;
        if ((size = read_block(source->archive, source, &block)) < 0)
            return archive_source_failure(source, err);
    }
    if (source->is_gzip && !has_right_checksum(source))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the tar is damaged: it does not match gzip's checksum");
    return STATUS_OK;
}

enum status archive_source_next(struct archive_source *source, struct archive_entry **entry,
                                struct error *err)
{
    uint64_t listed = source->is_zip ? source->unpacking.config->max_parts : 0;
    source->header_end =
        source->given_bytes + HEADER_MAX_BYTES + listed * ZIP_DIRECTORY_BYTES_PER_MEMBER;
    int outcome = archive_read_next_header(source->archive, entry);
    source->header_end = 0;
    /* A name that is not UTF-8 gives a warning, and keeps its bytes. */
    if (source->trouble.status || (outcome < ARCHIVE_OK && outcome != ARCHIVE_WARN))
        return archive_source_failure(source, err);
    if (outcome != ARCHIVE_EOF)
        return STATUS_OK;
    *entry = NULL;
    return source->is_zip ? STATUS_OK : check_end(source, err);
}

void archive_source_destroy(struct archive_source *source)
{
    archive_read_free(source->archive);
    archive_read_free(source->inflater);
    free(source);
}
