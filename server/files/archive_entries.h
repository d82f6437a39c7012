/* What reading and writing archives share. */
#ifndef SERVER_FILES_ARCHIVE_ENTRIES_H
#define SERVER_FILES_ARCHIVE_ENTRIES_H

#include <locale.h>
#include <stdint.h>

struct archive_entry;

/* The same for every run. NULL when out of memory. */
struct archive_entry *entry_create(const char *path, uint64_t size);

/*
 * libarchive converts names from and to the thread's locale, and in "C" loses a zip's that are not
 * ASCII. Give the second what the first returns.
 */
locale_t utf8_names_begin(void);
void utf8_names_end(locale_t before);

#endif
