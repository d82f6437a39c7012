#include "server/files/tar_header.h"

#include <stdbool.h>

#include <archive.h>
#include <archive_entry.h>

#include "server/files/archive_entries.h"

/* GNU's format holds a size of 8 GiB or more in the one block, where pax needs further ones. */
static bool write_header(struct archive *tar, struct archive_entry *entry, char *header,
                         size_t *used)
{
    return archive_write_set_format_gnutar(tar) == ARCHIVE_OK &&
           archive_write_set_bytes_per_block(tar, 0) == ARCHIVE_OK &&
           archive_write_open_memory(tar, header, TAR_HEADER_MAX_BYTES, used) == ARCHIVE_OK &&
           archive_write_header(tar, entry) == ARCHIVE_OK;
}

enum status tar_header_fill(char header[TAR_HEADER_MAX_BYTES], const char *name, uint64_t size,
                            size_t *header_size, struct error *err)
{
    struct archive *tar = archive_write_new();
    struct archive_entry *entry = entry_create(name, size);
    size_t used = 0;
    bool is_written = tar && entry && write_header(tar, entry, header, &used);
    *header_size = used;
    archive_entry_free(entry);
    /* This would fill the member with zeros, but stops as soon as the buffer is full. */
    archive_write_free(tar);
    return is_written ? STATUS_OK
                      : error_set(err, STATUS_INTERNAL, "cannot make a tar header for %s", name);
}
