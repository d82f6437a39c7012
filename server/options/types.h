/* What follows from an option's type: how its value is written, checked, kept and stored. */
#ifndef SERVER_OPTIONS_TYPES_H
#define SERVER_OPTIONS_TYPES_H

#include <jansson.h>

#include "server/options/table.h"

enum option_form {
    FORM_WORD,    /* Becomes a JSON string. */
    FORM_RELEASE, /* A word that looks like a number, but is not one. */
    FORM_SCALAR,  /* A word, also for a JSON number or boolean. */
    FORM_LIST,    /* Becomes a JSON array of strings. */
    FORM_URL,     /* A word that is not trimmed. */
};

/* What a stored job's options say in place of a file. No client may. */
#define FILE_IS_GIVEN "given"

enum option_form option_form(const struct option_info *option);
const char *option_type_name(const struct option_info *option);
const char *option_placeholder(const struct option_info *option);

/*
 * Checks `value`, which is in the option's form or NULL if not given, and sets the member, which
 * starts as zero. `options` holds what earlier rows have set.
 */
MUST_CHECK enum status option_apply(const struct option_info *option, const json_t *value,
                                    struct options *options, struct error *err);

/* The same for one word. */
MUST_CHECK enum status option_apply_word(const struct option_info *option, const char *word,
                                         struct options *options, struct error *err);

/* Whether this is a word that may stand in for the option's file. */
bool option_has_word(const struct option_info *option, const char *text);

/* Whether it has a member, and that is not zero. */
bool option_is_set(const struct option_info *option, const struct options *options);

/* Its member as a client could send it. A new reference, or NULL when out of memory. */
json_t *option_to_json(const struct option_info *option, const struct options *options);

#endif
