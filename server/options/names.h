/* Looks up a name that a person typed, and says what they may have meant. */
#ifndef SERVER_OPTIONS_NAMES_H
#define SERVER_OPTIONS_NAMES_H

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"

#define PRESETS_MAX 64
#define NAMES_MAX (PASS_COUNT_MAX + 1 + PRESETS_MAX)

struct names {
    const char *kind;    /* What an error calls one of them: "pass". */
    bool are_flags;      /* Errors spell them --like-this. */
    size_t switch_count; /* So many of the first flags take no value. */
    const char *items[NAMES_MAX];
    size_t count;
};

#define NAME_LENGTH_MAX 64

struct name_text {
    char text[NAME_LENGTH_MAX + sizeof "--"];
};

void names_add(struct names *names, const char *name);

/* As a person types it. */
struct name_text names_spelling(const struct names *names, size_t index);

/* How many edits lie between `typed` and the name at `index`, which is the nearest. */
size_t names_nearest(const struct names *names, const char *typed, size_t *index);

/* Ignores case, and takes a hyphen for an underscore. */
MUST_CHECK enum status names_find(const struct names *names, const char *typed, size_t *index,
                                  struct error *err);

/* Reads true or false, in any of the usual words. `name` is what an error calls the switch. */
MUST_CHECK enum status switch_parse(const char *name, const char *text, bool *value,
                                    struct error *err);

#endif
