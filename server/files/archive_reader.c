#include "server/files/archive_reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <archive_entry.h>

#include "server/base/files.h"
#include "server/files/archive_entries.h"

#define NAME "a member of the archive to disk"

struct archive_reader {
    struct archive_source *source;
    struct data_files *members;
    uint64_t count, content_bytes;
    /* The folder that came last, unless something in it has come since. */
    char empty_folder[MEMBER_PATH_MAX_BYTES + 2];
};

static enum status check_kind(const struct archive_source *source, struct archive_entry *entry,
                              const char *path, struct error *err)
{
    if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK)
        return error_set(
            err, STATUS_INVALID_REQUEST,
            "%s member \"%.200s\" is a link; pack the files themselves: %s", source->noun, path,
            source->is_zip ? "zip without -y" : "tar --dereference --hard-dereference");
    if (archive_entry_filetype(entry) != AE_IFREG && archive_entry_filetype(entry) != AE_IFDIR)
        return error_set(err, STATUS_INVALID_REQUEST,
                         "%s member \"%.200s\" is neither a file nor a folder", source->noun, path);
    if (archive_entry_is_encrypted(entry))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "%s member \"%.200s\" is encrypted; pack it without a password",
                         source->noun, path);
    /* The other methods let a member choose how much memory it takes. */
    const char *format = archive_format_name(source->archive);
    if (source->is_zip && !source->unpacking.is_local && !strstr(format, "(uncompressed)") &&
        !strstr(format, "(deflation)"))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "zip member \"%.200s\" is packed as %.60s; the service unpacks only "
                         "stored and deflated ones",
                         path, format);
    return STATUS_OK;
}

static enum status check_path(const char *noun, const char *path, struct error *err)
{
    if (!path || !*path || strlen(path) > MEMBER_PATH_MAX_BYTES)
        return error_set(err, STATUS_INVALID_REQUEST, "a %s member needs a name of 1 to %d bytes",
                         noun, MEMBER_PATH_MAX_BYTES);
    if (path_leaves_folder(path))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "%s member \"%.200s\" must have a relative path without \"..\"", noun,
                         path);
    return STATUS_OK;
}

/* Sizes count for sparse members, and the position for headers, which can be compressed too. */
static enum status count_member(struct archive_reader *reader, la_int64_t size, struct error *err)
{
    const struct archive_source *source = reader->source;
    const struct config *config = source->unpacking.config;
    if (++reader->count > config->max_parts)
        return error_set(err, STATUS_LIMIT,
                         "the %s has more than %" PRIu64 " members, the limit max_parts",
                         source->noun, config->max_parts);
    if ((uint64_t)size > config->max_upload_bytes - reader->content_bytes ||
        (uint64_t)archive_filter_bytes(source->archive, 0) > config->max_upload_bytes)
        return archive_source_too_large(source, err);
    reader->content_bytes += (uint64_t)size;
    return STATUS_OK;
}

static enum status copy_content(const struct archive_source *source, int fd, la_int64_t file_size,
                                struct error *err)
{
    for (la_int64_t end = 0;;) {
        const void *bytes;
        size_t size;
        la_int64_t offset;
        int outcome = archive_read_data_block(source->archive, &bytes, &size, &offset);
        /* Only a tar has holes. */
        if (outcome == ARCHIVE_EOF && (!source->is_zip || end == file_size))
            return ftruncate(fd, file_size) ? file_error(err, "write", NAME) : STATUS_OK;
        if (outcome != ARCHIVE_OK)
            return archive_source_failure(source, err);
        /* Only the declared size was counted, and the content could exceed it. */
        if (offset < end || offset > file_size || size > (uint64_t)(file_size - offset))
            return error_set(err, STATUS_INVALID_REQUEST,
                             "the %s is damaged: a member does not fit its declared size",
                             source->noun);
        if (archive_source_poll(source, err))
            return err->status;
        if (lseek(fd, offset, SEEK_SET) < 0)
            return file_error(err, "write", NAME);
        if (file_write(fd, NAME, bytes, size, err))
            return err->status;
        end = offset + (la_int64_t)size;
    }
}

static enum status add_member(struct archive_reader *reader, const char *path, int *fd,
                              struct error *err)
{
    if (data_files_has(reader->members, path))
        return error_set(err, STATUS_INVALID_REQUEST, "the %s has two members named \"%.200s\"",
                         reader->source->noun, path);
    if (file_open_nameless(reader->source->unpacking.folder, fd, err))
        return err->status;
    return data_files_take(reader->members, path, *fd, err);
}

/* Packers put a folder's content straight after it. Where one does not, no harm is done. */
static enum status settle_folder(struct archive_reader *reader, const char *next, struct error *err)
{
    char *folder = reader->empty_folder;
    int fd;
    bool is_empty = *folder && strncmp(next, folder, strlen(folder)) != 0 &&
                    !data_files_has(reader->members, folder);
    enum status status = is_empty ? add_member(reader, folder, &fd, err) : STATUS_OK;
    *folder = '\0';
    return status;
}

static enum status unpack_member(struct archive_reader *reader, struct archive_entry *entry,
                                 struct error *err)
{
    const struct archive_source *source = reader->source;
    const char *name = archive_entry_pathname(entry);
    la_int64_t size = archive_entry_size(entry);
    if (check_path(source->noun, name, err) || check_kind(source, entry, name, err) ||
        count_member(reader, size, err))
        return err->status;
    bool is_folder = archive_entry_filetype(entry) == AE_IFDIR;
    char path[sizeof reader->empty_folder];
    snprintf(path, sizeof path, "%s%s", name, is_folder ? "/" : "");
    path_tidy(path);
    /* Left to the next header, its bytes would count as that header's. */
    if (path_is_attributes(path))
        return archive_read_data_skip(source->archive) == ARCHIVE_OK
                   ? STATUS_OK
                   : archive_source_failure(source, err);
    if (settle_folder(reader, path, err))
        return err->status;
    if (is_folder) {
        memcpy(reader->empty_folder, path, sizeof path);
        return STATUS_OK;
    }
    if (!*path || path_names_folder(path))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "%s member \"%.200s\" is a file with a folder's name", source->noun, name);
    int fd = -1;
    return add_member(reader, path, &fd, err) ? err->status : copy_content(source, fd, size, err);
}

static enum status unpack_members(struct archive_reader *reader, struct error *err)
{
    for (;;) {
        struct archive_entry *entry;
        if (archive_source_next(reader->source, &entry, err))
            return err->status;
        if (!entry)
            return settle_folder(reader, "", err);
        if (unpack_member(reader, entry, err))
            return err->status;
    }
}

enum status archive_unpack(const struct unpacking *unpacking, struct data_files *members,
                           bool *is_archive, struct error *err)
{
    struct archive_reader reader = {.members = members};
    enum status status = archive_source_create(unpacking, &reader.source, err);
    *is_archive = reader.source != NULL;
    if (!reader.source)
        return status;
    /* A tar's names are bytes, and stay so. */
    locale_t before = reader.source->is_zip ? utf8_names_begin() : (locale_t)0;
    status = unpack_members(&reader, err);
    archive_source_destroy(reader.source);
    utf8_names_end(before);
    return status;
}
