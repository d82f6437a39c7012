/* The files of one job: beside the model on disk, uploaded with it, or all that a folder holds. */
#ifndef SERVER_FILES_DATA_FILES_H
#define SERVER_FILES_DATA_FILES_H

#include <stdbool.h>
#include <stddef.h>

#include "optimizer/base/status.h"
#include "server/files/paths.h"

/* Starts zeroed, which stands for uploads: a location then never reaches the file system. */
struct data_files {
    const char *model_path; /* Set to look in that file's folder instead. */
    const char *member;     /* Set if they are a folder: the model among them that is being read. */
    struct data_file *first;
};

/* Closes `fd` on failure too. */
MUST_CHECK enum status data_files_take(struct data_files *files, const char *name, int fd,
                                       struct error *err);

/* The descriptor stays open until data_files_fini. */
MUST_CHECK enum status data_files_open(struct data_files *files, const char *location, int *fd,
                                       struct error *err);

/* The file at `index`, in no particular order, or false past the last. Both are borrowed. */
bool data_files_at(const struct data_files *files, size_t index, const char **name, int *fd);

/* The location under which a single model has asked for the file at `index`, or NULL. */
const char *data_files_read_as(const struct data_files *files, size_t index);

bool data_files_has(const struct data_files *files, const char *name);

/* Whether the file at this path on disk is one of them. */
bool data_files_include(const struct data_files *files, const char *path);

/* Closes the file at index 0, which must exist. */
void data_files_drop_first(struct data_files *files);

/* Moves that file to `others`, under a name that may be a part of its own. */
MUST_CHECK enum status data_files_move_first(struct data_files *files, struct data_files *others,
                                             const char *name, struct error *err);

void data_files_fini(struct data_files *files);

#endif
