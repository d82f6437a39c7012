/* Paths within a folder, as archives, clients and models spell them. */
#ifndef SERVER_FILES_PATHS_H
#define SERVER_FILES_PATHS_H

#include <stdbool.h>

#define MEMBER_PATH_MAX_BYTES 1024

/* Whether the path is absolute or has a ".." step. */
bool path_leaves_folder(const char *path);

/* In any case. */
bool path_ends_with(const char *path, const char *suffix);

/* macOS packs a file's attributes as ._NAME beside it, and in a zip under __MACOSX. */
bool path_is_attributes(const char *path);

bool path_names_model(const char *path);

/* A folder that holds nothing stands among files as an empty one, whose path ends in a slash. */
bool path_names_folder(const char *path);

/* Removes the steps "." and repeated slashes. */
void path_tidy(char *path);

/* Undoes what clients do to a file's name: aiohttp's percent signs, and Windows' backslashes. */
void path_restore(char *path);

/* The same for all spellings of a path. The caller frees it. NULL when out of memory. */
char *path_key(const char *path);

#endif
