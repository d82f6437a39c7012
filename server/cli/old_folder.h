/* Whether a folder may give way to a job's result. */
#ifndef SERVER_CLI_OLD_FOLDER_H
#define SERVER_CLI_OLD_FOLDER_H

#include "server/job/members.h"

/*
 * Fails unless each file at `path` is a model that the result replaces, a data file of such models
 * alone, or equal to the source's file of its name. `holds_source` says whether one of the models
 * is the source's own.
 */
MUST_CHECK enum status old_folder_check(const char *path, const struct members *source,
                                        uint64_t most_files, bool *holds_source, struct error *err);

#endif
