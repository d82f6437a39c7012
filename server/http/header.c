#include "server/http/header.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, BLANKS);
}

bool header_is(const char *header, const char *word)
{
    if (!header)
        return false;
    header = skip_blanks(header);
    size_t length = strcspn(header, ";=" BLANKS);
    return length == strlen(word) && strncasecmp(header, word, length) == 0;
}

/* Like snprintf, it counts what does not fit. */
struct copy {
    char *bytes;
    size_t capacity;
    size_t length;
};

static void put(struct copy *copy, char c)
{
    if (copy->length < copy->capacity)
        copy->bytes[copy->length] = c;
    copy->length++;
}

/* Returns where the value ends. */
static const char *read_value(const char *text, struct copy *copy)
{
    if (*text != '"') {
        for (; *text && !strchr(";" BLANKS, *text); text++)
            put(copy, *text);
        return text;
    }
    for (text++; *text && *text != '"'; text++) {
        /* Go escapes these two. Browsers escape nothing, so any other backslash is kept. */
        if (text[0] == '\\' && (text[1] == '"' || text[1] == '\\'))
            text++;
        put(copy, *text);
    }
    return text;
}

bool header_parameter(const char *header, const char *name, char *value, size_t capacity)
{
    for (const char *at = strchr(header, ';'); at; at = strchr(at, ';')) {
        bool wanted = header_is(++at, name);
        at += strcspn(at, "=;");
        if (*at != '=')
            continue;
        struct copy copy = {.bytes = value, .capacity = wanted ? capacity : 0};
        at = read_value(skip_blanks(at + 1), &copy);
        if (wanted) {
            bool fits = copy.length < capacity;
            value[fits ? copy.length : 0] = '\0';
            return fits;
        }
    }
    return false;
}

/* 0 if the range does not cover the type. The more specific of two ranges decides. */
static int specificity(const char *range, const char *media_type)
{
    char family[64];
    snprintf(family, sizeof family, "%.*s/*", (int)strcspn(media_type, "/"), media_type);
    if (header_is(range, media_type))
        return 3;
    if (header_is(range, family))
        return 2;
    return header_is(range, "*/*");
}

double header_quality(const char *accept, const char *media_type)
{
    if (!accept || !*skip_blanks(accept))
        return 1;
    int best = 0;
    double quality = 0;
    for (; *accept; accept += strspn(accept, ",")) {
        char range[256];
        char q[16];
        size_t length = strcspn(accept, ",");
        snprintf(range, sizeof range, "%.*s", (int)length, accept);
        accept += length;
        int match = specificity(range, media_type);
        if (match > best) {
            best = match;
            quality = header_parameter(range, "q", q, sizeof q) ? strtod(q, NULL) : 1;
        }
    }
    return quality;
}
