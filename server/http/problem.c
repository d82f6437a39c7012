#include "server/http/problem.h"

#include <stdarg.h>
#include <stdio.h>

#include <microhttpd.h>

#include "server/base/text.h"

void problem_set(struct problem *problem, unsigned http_status, const char *code,
                 const char *format, ...)
{
    problem->http_status = http_status;
    problem->code = code;
    va_list args;
    va_start(args, format);
    vsnprintf(problem->detail, sizeof problem->detail, format, args);
    va_end(args);
}

/* No default, so that the compiler asks for a case when a status is added. */
static unsigned http_status_of(enum status status)
{
    switch (status) {
    case STATUS_INVALID_OPTION:
    case STATUS_INVALID_REQUEST:
        return 400;
    case STATUS_LIMIT:
        return 413;
    case STATUS_NOT_ONNX:
    case STATUS_INVALID_MODEL:
    case STATUS_MISSING_DATA:
    case STATUS_CANNOT_CONVERT:
    case STATUS_REQUIREMENT:
    case STATUS_MISMATCH:
    case STATUS_NOT_VERIFIED:
    case STATUS_OFF_LIMITS:
        return 422;
    case STATUS_NO_VERIFIER:
        return 501;
    case STATUS_UPSTREAM:
    case STATUS_UNREACHABLE:
        return 502;
    case STATUS_CANCELLED:
        return 503;
    case STATUS_NO_SPACE:
        return 507;
    case STATUS_OK:
    case STATUS_IO:
    case STATUS_INTERNAL:
        break;
    }
    return 500;
}

void problem_from_error(struct problem *problem, const struct error *err)
{
    problem_set(problem, http_status_of(err->status), status_code(err->status), "%s", err->message);
}

json_t *problem_to_json(const struct problem *problem)
{
    json_t *json = json_pack("{ss ss si ss so}", "type", "about:blank", "title",
                             MHD_get_reason_phrase_for(problem->http_status), "status",
                             (int)problem->http_status, "code", problem->code, "detail",
                             text_to_json(problem->detail));
    if (!problem->members || json_object_update(json, problem->members) == 0)
        return json;
    json_decref(json);
    return NULL;
}
