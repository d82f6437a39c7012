/* Which models on disk keep weights in a file. Only their graphs are read. */
#ifndef SERVER_CLI_READERS_H
#define SERVER_CLI_READERS_H

#include <limits.h>
#include <stdbool.h>

#include "optimizer/base/status.h"

/* Whether `model` is a model that refers to `file`, which need not exist. */
MUST_CHECK enum status readers_include(const char *file, const char *model, bool *included,
                                       struct error *err);

/*
 * Looks in the file's folder for a model that refers to it, and leaves `reader` empty if none does.
 * The model at `replaced`, which may be NULL, does not count, nor do links to it.
 */
MUST_CHECK enum status readers_find(const char *file, const char *replaced, char reader[PATH_MAX],
                                    struct error *err);

/* Fails if the file exists and a model in its folder keeps weights in it. */
MUST_CHECK enum status readers_protect(const char *file, struct error *err);

#endif
