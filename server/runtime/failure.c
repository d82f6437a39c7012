#include "server/runtime/failure.h"

#include <string.h>

#include "server/base/json_read.h"

enum status failure_check(const json_t *answer, const char *usual, const char *what,
                          struct error *err)
{
    static const struct {
        const char *name;
        enum status status;
    } failures[] = {{"samples", STATUS_INVALID_OPTION},
                    {"model", STATUS_CANNOT_CONVERT},
                    {"limit", STATUS_LIMIT},
                    {"disk", STATUS_NO_SPACE}};
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (strcmp(text_in(answer, "failure"), failures[i].name) == 0)
            return error_set(err, failures[i].status, "%s. %.450s", what,
                             text_in(answer, "reason"));
    }
    if (json_object_get(answer, usual))
        return STATUS_OK;
    return error_set(err, STATUS_INTERNAL, "%s: the verifier's answer makes no sense", what);
}
