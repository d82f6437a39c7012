#include "server/files/archive_entries.h"

#include <archive_entry.h>

#include "server/files/paths.h"

/* 2000-01-01. A fixed time keeps headers reproducible, and GNU tar warns of 0. */
#define MEMBER_TIME 946684800

struct archive_entry *entry_create(const char *path, uint64_t size)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return NULL;
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, path_names_folder(path) ? AE_IFDIR | 0755 : AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    archive_entry_set_mtime(entry, MEMBER_TIME, 0);
    return entry;
}

locale_t utf8_names_begin(void)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return utf8 ? uselocale(utf8) : (locale_t)0;
}

void utf8_names_end(locale_t before)
{
    if (before)
        freelocale(uselocale(before));
}
