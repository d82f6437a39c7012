#include "server/report/verdict.h"

#include <string.h>

#include "server/base/json_read.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[VERDICT_COUNT] = {"verified", "mismatch", "not_verified"};
    return names[verdict];
}

enum verdict verdict_of(const json_t *verification)
{
    const char *name = json_string_value(json_object_get(verification, "verdict"));
    for (enum verdict each = 0; name && each < VERDICT_COUNT; each++) {
        if (strcmp(name, verdict_name(each)) == 0)
            return each;
    }
    return VERDICT_COUNT;
}

const char *verdict_reason(const json_t *verification)
{
    return text_in(verification, "reason");
}
