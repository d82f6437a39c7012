#include "server/files/tar_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <archive.h>
#include <archive_entry.h>

#include "server/base/files.h"

#define NAME "a member of the tar to disk"
#define MAGIC_OFFSET 257
#define PATH_MAX_BYTES 1024
#define HEADER_MAX_BYTES (1 << 20)
#define GZIP_BLOCK_BYTES (4 << 10) /* It can inflate a thousandfold before the next check. */
#define RELEASE_STEP_BYTES ((off_t)64 << 20)

struct tar_reader {
    struct archive *archive;
    const struct config *config;
    int fd, client_socket;
    const atomic_bool *cancel;
    bool is_gzip, is_tar, has_long_header;
    la_int64_t header_start; /* -1 unless a header is being read. */
    off_t offset, released;
    uint64_t members, content_bytes;
    char block[256 << 10];
};

/* Gives back the disk under what has been read, so that a tar does not need its size twice. */
static void release_behind(struct tar_reader *reader)
{
    if (!reader->is_tar || reader->offset - reader->released < RELEASE_STEP_BYTES)
        return;
    /* Allowed to fail: some file systems have no holes. */
    fallocate(reader->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, reader->released,
              reader->offset - reader->released);
    reader->released = reader->offset;
}

static la_ssize_t read_block(struct archive *archive, void *context, const void **block)
{
    struct tar_reader *reader = context;
    /* libarchive keeps a sparse member's map in memory, however long it is. */
    if (reader->header_start >= 0 &&
        archive_filter_bytes(archive, 0) - reader->header_start > HEADER_MAX_BYTES) {
        reader->has_long_header = true;
        return -1;
    }
    release_behind(reader);
    size_t capacity = reader->is_gzip ? GZIP_BLOCK_BYTES : sizeof reader->block;
    ssize_t size = pread(reader->fd, reader->block, capacity, reader->offset);
    if (size < 0)
        archive_set_error(archive, errno, "its copy on disk cannot be read");
    else
        reader->offset += size;
    *block = reader->block;
    return size;
}

static enum status damaged(const struct tar_reader *reader, struct error *err)
{
    const char *cause = archive_error_string(reader->archive);
    return error_set(err, STATUS_INVALID_REQUEST, "the tar is damaged or cut short: %.300s",
                     cause ? cause : "it ends early");
}

static enum status check_kind(struct archive_entry *entry, const char *path, struct error *err)
{
    if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "tar member \"%.200s\" is a link; pack the files themselves: "
                         "tar --dereference --hard-dereference",
                         path);
    if (archive_entry_filetype(entry) != AE_IFREG && archive_entry_filetype(entry) != AE_IFDIR)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "tar member \"%.200s\" is neither a file nor a folder", path);
    return STATUS_OK;
}

static enum status check_path(const char *path, struct error *err)
{
    if (!path || !*path || strlen(path) > PATH_MAX_BYTES)
        return error_set(err, STATUS_INVALID_REQUEST, "a tar member needs a name of 1 to %d bytes",
                         PATH_MAX_BYTES);
    if (path_leaves_folder(path))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "tar member \"%.200s\" must have a relative path without \"..\"", path);
    return STATUS_OK;
}

/* Sizes count for sparse members, and the position for headers, which gzip can inflate too. */
static enum status count_member(struct tar_reader *reader, la_int64_t size, struct error *err)
{
    uint64_t limit = reader->config->max_upload_bytes;
    if (++reader->members > reader->config->max_parts)
        return error_set(err, STATUS_LIMIT,
                         "the tar has more than %" PRIu64 " members, the limit max_parts",
                         reader->config->max_parts);
    if ((uint64_t)size > limit - reader->content_bytes ||
        (uint64_t)archive_filter_bytes(reader->archive, 0) > limit)
        return error_set(
            err, STATUS_LIMIT,
            "the tar unpacks to more than %" PRIu64 " bytes, the limit max_upload_bytes", limit);
    reader->content_bytes += (uint64_t)size;
    return STATUS_OK;
}

static enum status copy_content(struct tar_reader *reader, int fd, la_int64_t file_size,
                                struct error *err)
{
    for (la_int64_t end = 0;;) {
        const void *bytes;
        size_t size;
        la_int64_t offset;
        int outcome = archive_read_data_block(reader->archive, &bytes, &size, &offset);
        if (outcome == ARCHIVE_EOF)
            return ftruncate(fd, file_size) ? file_error(err, "write", NAME) : STATUS_OK;
        if (outcome != ARCHIVE_OK)
            return damaged(reader, err);
        /* Only the declared size was counted, and a sparse member's map could exceed it. */
        if (offset < end || offset > file_size || size > (uint64_t)(file_size - offset))
            return error_set(err, STATUS_INVALID_REQUEST,
                             "the tar is damaged: a member does not fit its declared size");
        if (reader->is_gzip &&
            (atomic_load(reader->cancel) ||
             poll(&(struct pollfd){reader->client_socket, POLLRDHUP, 0}, 1, 0) > 0))
            return error_set(err, STATUS_CANCELLED,
                             "the connection closed while the tar was unpacked");
        if (lseek(fd, offset, SEEK_SET) < 0)
            return file_error(err, "write", NAME);
        if (file_write(fd, NAME, bytes, size, err))
            return err->status;
        end = offset + (la_int64_t)size;
    }
}

static enum status unpack_member(struct tar_reader *reader, struct archive_entry *entry,
                                 struct data_files *members, struct error *err)
{
    const char *path = archive_entry_pathname(entry);
    la_int64_t size = archive_entry_size(entry);
    if (check_path(path, err) || check_kind(entry, path, err) || count_member(reader, size, err))
        return err->status;
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return STATUS_OK;
    if (data_files_has(members, path))
        return error_set(err, STATUS_INVALID_REQUEST, "the tar has two members named \"%.200s\"",
                         path);
    int fd;
    if (file_open_nameless(reader->config->data_dir, &fd, err) ||
        data_files_take(members, path, fd, err))
        return err->status;
    return copy_content(reader, fd, size, err);
}

static enum status unpack_members(struct tar_reader *reader, struct data_files *members,
                                  struct error *err)
{
    for (;;) {
        struct archive_entry *entry;
        reader->header_start = archive_filter_bytes(reader->archive, 0);
        int outcome = archive_read_next_header(reader->archive, &entry);
        reader->header_start = -1;
        if (reader->has_long_header)
            return error_set(err, STATUS_LIMIT, "a tar member has more than %d bytes of headers",
                             HEADER_MAX_BYTES);
        if (outcome == ARCHIVE_EOF)
            return STATUS_OK;
        /* A name that is not ASCII gives a warning in the C locale, and keeps its bytes. */
        if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN)
            return damaged(reader, err);
        if (unpack_member(reader, entry, members, err))
            return err->status;
    }
}

static bool has_magic(int fd, off_t offset, const char *magic)
{
    char found[8] = {0};
    return pread(fd, found, strlen(magic), offset) > 0 && strcmp(found, magic) == 0;
}

/* Left to detect filters, libarchive would also undo gzip inside gzip, which multiplies the work.
 */
static bool open_tar(struct tar_reader *reader)
{
    return archive_read_support_format_tar(reader->archive) == ARCHIVE_OK &&
           (!reader->is_gzip ||
            archive_read_append_filter(reader->archive, ARCHIVE_FILTER_GZIP) == ARCHIVE_OK) &&
           archive_read_open(reader->archive, reader, NULL, read_block, NULL) == ARCHIVE_OK;
}

enum status tar_unpack(int fd, int client_socket, const atomic_bool *cancel,
                       const struct config *config, struct data_files *members, bool *is_tar,
                       struct error *err)
{
    *is_tar = false;
    /* The magic numbers spare a plain model the cost of setting up libarchive. */
    bool is_gzip = has_magic(fd, 0, "\x1f\x8b");
    if (!is_gzip && !has_magic(fd, MAGIC_OFFSET, "ustar"))
        return STATUS_OK;
    struct tar_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return error_no_memory(err);
    reader->archive = archive_read_new();
    reader->config = config;
    reader->fd = fd;
    reader->client_socket = client_socket;
    reader->cancel = cancel;
    reader->is_gzip = is_gzip;
    reader->header_start = -1;
    enum status status = reader->archive ? STATUS_OK : error_no_memory(err);
    *is_tar = reader->is_tar = !status && open_tar(reader);
    if (*is_tar)
        status = unpack_members(reader, members, err);
    archive_read_free(reader->archive);
    free(reader);
    return status;
}
