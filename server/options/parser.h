/* Collects options from flags, form fields or a query, in any order, and then applies them. */
#ifndef SERVER_OPTIONS_PARSER_H
#define SERVER_OPTIONS_PARSER_H

#include <jansson.h>

#include "server/options/names.h"

#define OPTION_SIZE_MAX_BYTES ((size_t)64 << 10)
#define OPTIONS_MAX 24

/* These say where a job comes from and goes, not what it does, so no record shows them. */
enum url_option { URL_OF_MODEL, URL_OF_CALLBACK, URL_OPTION_COUNT };

/* Starts zeroed. */
struct option_parser {
    struct {
        json_t *value;
        bool from_object;
    } given[OPTIONS_MAX];   /* By row of the table. */
    bool has_verify_inputs; /* Set by the caller, as that option is a file. */
    bool takes_urls;        /* Set by the caller too. */
    json_t *urls[URL_OPTION_COUNT];
};

/* Adds every name that option_parser_add takes: the table's, and "options". */
void option_names_add(struct names *names);

/* Adds those that it also takes with takes_urls. */
void option_url_names_add(struct names *names);
const char *option_url_name(enum url_option which);

MUST_CHECK enum status option_parser_add(struct option_parser *parser, const char *name,
                                         const char *text, size_t size, struct error *err);

MUST_CHECK enum status option_parser_finish(const struct option_parser *parser,
                                            struct options *options, struct error *err);

/* Whether what has been added so far asks for verification. */
bool option_parser_wants_verify(const struct option_parser *parser);

void option_parser_fini(struct option_parser *parser);

#endif
