/* The options of a job. A row here is a form field, a query parameter, a JSON key and a flag. */
#ifndef SERVER_OPTIONS_TABLE_H
#define SERVER_OPTIONS_TABLE_H

#include <jansson.h>

#include "optimizer/api/options.h"
#include "optimizer/base/status.h"

enum option_kind {
    OPTION_WORD,    /* `apply` gets a JSON string. */
    OPTION_RELEASE, /* A word that looks like a number, but is not one. */
    OPTION_SCALAR,  /* A word, also for a JSON number or boolean. */
    OPTION_SWITCH,  /* A scalar that is true or false. Its flag takes no value. */
    OPTION_LIST,    /* `apply` gets a JSON array of strings. */
};

struct option_info {
    const char *name;
    enum option_kind kind;
    const char *placeholder;
    const char *help;
    /* `value` is NULL if not given. Rows apply in order, so one may read what others set. */
    enum status (*apply)(const json_t *value, struct options *options, struct error *err);
};

size_t option_count(void);
const struct option_info *option_at(size_t index);

#endif
