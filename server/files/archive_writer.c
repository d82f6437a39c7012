#include "server/files/archive_writer.h"

#include <errno.h>

#include <archive.h>
#include <archive_entry.h>

#include "optimizer/base/bounds.h"
#include "server/base/files.h"
#include "server/files/archive_entries.h"
#include "server/files/paths.h"

#define BLOCK_BYTES ((size_t)128 << 10)

static const struct archive_kind {
    const char *suffix;
    int (*set_format)(struct archive *archive);
    int (*add_filter)(struct archive *archive);
} kinds[] = {
    {".tar", archive_write_set_format_gnutar, archive_write_add_filter_none},
    {".tar.gz", archive_write_set_format_gnutar, archive_write_add_filter_gzip},
    {".tgz", archive_write_set_format_gnutar, archive_write_add_filter_gzip},
    {".tar.bz2", archive_write_set_format_gnutar, archive_write_add_filter_bzip2},
    {".tar.xz", archive_write_set_format_gnutar, archive_write_add_filter_xz},
    {".tar.zst", archive_write_set_format_gnutar, archive_write_add_filter_zstd},
    {".zip", archive_write_set_format_zip, archive_write_add_filter_none},
};

static const struct archive_kind *kind_of(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (path_ends_with(path, kinds[i].suffix))
            return &kinds[i];
    }
    return NULL;
}

bool path_names_archive(const char *path)
{
    return kind_of(path) != NULL;
}

static enum status failure(struct archive *archive, const char *name, struct error *err)
{
    errno = archive_errno(archive) > 0 ? archive_errno(archive) : EIO;
    return file_error(err, "write", name);
}

static enum status pack_file(struct archive *archive, const struct packed_file *file,
                             const char *name, struct error *err)
{
    struct archive_entry *entry = entry_create(file->path, file->size);
    if (!entry)
        return error_no_memory(err);
    int outcome = archive_write_header(archive, entry);
    archive_entry_free(entry);
    if (outcome < ARCHIVE_WARN)
        return failure(archive, name, err);
    char block[BLOCK_BYTES];
    for (uint64_t at = 0; at < file->size; at += sizeof block) {
        size_t size = smaller(sizeof block, file->size - at);
        if (packed_file_read(file, at, block, size, err))
            return err->status;
        if (archive_write_data(archive, block, size) != (la_ssize_t)size)
            return failure(archive, name, err);
    }
    return STATUS_OK;
}

static enum status pack_files(struct archive *archive, const struct packed_file *files,
                              size_t count, const char *name, int fd, struct error *err)
{
    const struct archive_kind *kind = kind_of(name);
    if (kind->set_format(archive) != ARCHIVE_OK || kind->add_filter(archive) != ARCHIVE_OK)
        return error_set(err, STATUS_IO, "this libarchive cannot write a %s", kind->suffix);
    if (archive_write_set_bytes_per_block(archive, BLOCK_BYTES) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(archive, 1) != ARCHIVE_OK ||
        archive_write_open_fd(archive, fd) != ARCHIVE_OK)
        return failure(archive, name, err);
    for (size_t i = 0; i < count; i++) {
        if (pack_file(archive, &files[i], name, err))
            return err->status;
    }
    return archive_write_close(archive) == ARCHIVE_OK ? STATUS_OK : failure(archive, name, err);
}

enum status archive_pack(const struct packed_file *files, size_t count, const char *name, int fd,
                         struct error *err)
{
    struct archive *archive = archive_write_new();
    if (!archive)
        return error_no_memory(err);
    locale_t before = utf8_names_begin();
    enum status status = pack_files(archive, files, count, name, fd, err);
    archive_write_free(archive);
    utf8_names_end(before);
    return status;
}
