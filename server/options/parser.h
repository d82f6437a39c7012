/* Collects options from flags, form fields or a query, in any order, and then applies them. */
#ifndef SERVER_OPTIONS_PARSER_H
#define SERVER_OPTIONS_PARSER_H

#include <jansson.h>

#include "server/options/table.h"

#define OPTION_SIZE_MAX_BYTES ((size_t)64 << 10)
#define OPTIONS_OBJECT "options" /* The name under which several come as one JSON object. */

/* Starts zeroed. */
struct option_parser {
    struct {
        json_t *value;
        bool from_object;
    } given[OPTIONS_MAX]; /* By row of the table. */
    /* The caller sets these. */
    bool takes_urls;
    bool is_stored;     /* The options are a stored job's, whose files the store has. */
    bool only_compares; /* No pass runs, so an option needs none. */
};

/* `name` is that of an option that can be text, or OPTIONS_OBJECT. */
MUST_CHECK enum status option_parser_add(struct option_parser *parser, const char *name,
                                         const char *text, size_t size, struct error *err);

/* Notes that the option in this row is given. The file stays with the caller. */
MUST_CHECK enum status option_parser_add_file(struct option_parser *parser, size_t row,
                                              struct error *err);

/* Borrowed, and NULL if not given: a string for a URL, and an array of strings for a list. */
json_t *option_parser_value(const struct option_parser *parser, const char *name);

MUST_CHECK enum status option_parser_finish(const struct option_parser *parser,
                                            struct options *options, struct error *err);

/* Whether what has been added so far asks for verification. */
bool option_parser_wants_verify(const struct option_parser *parser);

void option_parser_fini(struct option_parser *parser);

#endif
