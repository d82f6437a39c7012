/* A rule's `match`: shell patterns, with commas between them. */
#ifndef SERVER_CONFIG_PATTERNS_H
#define SERVER_CONFIG_PATTERNS_H

#include <stdbool.h>
#include <stddef.h>

#include "optimizer/base/status.h"

/* Starts zeroed. */
struct patterns {
    char **items;
    size_t count;
};

/* Refuses what looks like another kind of pattern, which would silently match nothing. */
MUST_CHECK enum status patterns_add(struct patterns *patterns, const char *list, struct error *err);

/* A * also spans slashes. */
bool patterns_match(const struct patterns *patterns, const char *name);

void patterns_fini(struct patterns *patterns);

#endif
