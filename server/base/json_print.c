#include "server/base/json_print.h"

#include <stdlib.h>
#include <string.h>

char *json_text(const json_t *json, size_t flags)
{
    size_t size = json_dumpb(json, NULL, 0, flags);
    char *text = size ? malloc(size + 1) : NULL;
    if (!text || json_dumpb(json, text, size, flags) != size) {
        free(text);
        return NULL;
    }
    text[size] = '\0';
    return text;
}

char *json_print_take(json_t *json, size_t *size)
{
    /* The precision keeps 0.1 from being printed as 0.10000000000000001. */
    char *text = json_text(json, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
    json_decref(json);
    if (!text)
        return NULL;
    *size = strlen(text) + 1;
    text[*size - 1] = '\n';
    return text;
}
