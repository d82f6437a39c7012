/*
 * Where a path leads. An output replaces one entry of a folder, which may be a link, so what counts
 * is the entries on the way and not the file at the end.
 */
#ifndef SERVER_CLI_LINKS_H
#define SERVER_CLI_LINKS_H

#include <limits.h>
#include <stdbool.h>

/* The path of `name` in the folder of `path`; an absolute `name` stays. False if it is too long. */
bool path_beside(const char *path, const char *name, char joined[PATH_MAX]);

/* Whether both name one entry of one folder, which need not exist. */
bool path_same_entry(const char *path, const char *other);

/* Whether replacing `entry` changes what is found at `path`. */
bool path_leads_through(const char *path, const char *entry);

/* The descriptor of this process that the path stands for, as /dev/fd/3 does; else -1. */
int path_descriptor(const char *path);

#endif
