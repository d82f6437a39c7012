/* Errors as RFC 9457 problem documents. */
#ifndef SERVER_HTTP_PROBLEM_H
#define SERVER_HTTP_PROBLEM_H

#include <jansson.h>

#include "optimizer/base/status.h"

struct problem {
    unsigned http_status; /* 0 while nothing is wrong. */
    const char *code;
    char detail[sizeof((struct error *)0)->message];
    json_t *members; /* Further members of the document, or NULL. The exchange releases them. */
};

/* For what only HTTP can get wrong, such as the method. */
void problem_set(struct problem *problem, unsigned http_status, const char *code,
                 const char *format, ...) PRINTF_LIKE(4);

void problem_from_error(struct problem *problem, const struct error *err);

/* A new reference, or NULL when out of memory. */
json_t *problem_to_json(const struct problem *problem);

#endif
