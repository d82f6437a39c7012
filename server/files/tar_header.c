#include "server/files/tar_header.h"

#include <stdbool.h>

#include <archive.h>
#include <archive_entry.h>

/* 2000-01-01. A fixed time keeps headers reproducible, and GNU tar warns of 0. */
#define MEMBER_TIME 946684800

/* GNU's format holds a size of 8 GiB or more in the one block, where pax needs further ones. */
static bool write_header(struct archive *tar, struct archive_entry *entry, char *header,
                         size_t *used)
{
    return archive_write_set_format_gnutar(tar) == ARCHIVE_OK &&
           archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
           archive_write_open_memory(tar, header, TAR_BLOCK_BYTES, used) == ARCHIVE_OK &&
           archive_write_header(tar, entry) == ARCHIVE_OK && *used == TAR_BLOCK_BYTES;
}

enum status tar_header_fill(char header[TAR_BLOCK_BYTES], const char *name, uint64_t size,
                            struct error *err)
{
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    size_t used = 0;
    bool is_written = false;
    if (tar && entry) {
        archive_entry_set_pathname(entry, name);
        archive_entry_set_mode(entry, AE_IFREG | 0644);
        archive_entry_set_size(entry, (la_int64_t)size);
        archive_entry_set_mtime(entry, MEMBER_TIME, 0);
        is_written = write_header(tar, entry, header, &used);
    }
    archive_entry_free(entry);
    /* This would fill the member with zeros, but stops at once because the buffer is full. */
    archive_write_free(tar);
    return is_written ? STATUS_OK
                      : error_set(err, STATUS_INTERNAL, "cannot make a tar header for %s", name);
}
