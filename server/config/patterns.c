#include "server/config/patterns.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define AROUND " \t\"'"

/* The first of `marks` that no backslash or bracket makes an ordinary character, else the end. */
static const char *find_mark(const char *text, const char *marks)
{
    for (; *text && !strchr(marks, *text); text++) {
        const char *close = *text == '[' && text[1] ? strchr(text + 2, ']') : NULL;
        text = close ? close : text + (*text == '\\' && text[1]);
    }
    return text;
}

static const char *likely_mistake(const char *pattern)
{
    const char *dollar = find_mark(pattern, "$");
    if (*pattern == '^' || *pattern == '!' || *find_mark(pattern, "|{;") || (*dollar && !dollar[1]))
        return "knows only *, ? and [...]";
    return strstr(pattern, "* ") ? "would take its space for part of the name" : NULL;
}

static enum status add_one(struct patterns *patterns, const char *text, size_t length,
                           struct error *err)
{
    char **items = realloc(patterns->items, (patterns->count + 1) * sizeof *items);
    if (!items)
        return error_no_memory(err);
    patterns->items = items;
    char *pattern = items[patterns->count] = strndup(text, length);
    if (!pattern)
        return error_no_memory(err);
    patterns->count++;
    if (!likely_mistake(pattern))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "match %s, in \"%.100s\"; put commas between patterns, and a backslash before "
                     "a character that is meant as it is",
                     likely_mistake(pattern), pattern);
}

enum status patterns_add(struct patterns *patterns, const char *list, struct error *err)
{
    size_t before = patterns->count;
    const char *end = list + strlen(list);
    /* A JSON array. No name starts with a quote, so this is no set of characters. */
    if (*list == '[' && end[-1] == ']' && strchr("\"'", list[1 + strspn(list + 1, " ")])) {
        list++;
        end--;
    }
    while ((list += strspn(list, AROUND ",")) < end) {
        const char *comma = find_mark(list, ",");
        const char *last = comma < end ? comma : end;
        while (strchr(AROUND, last[-1]) && (last - 1 == list || last[-2] != '\\'))
            last--;
        if (add_one(patterns, list, (size_t)(last - list), err))
            return err->status;
        list = comma;
    }
    return patterns->count > before ? STATUS_OK
                                    : error_set(err, STATUS_INVALID_OPTION, "match is empty");
}

bool patterns_match(const struct patterns *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}

void patterns_fini(struct patterns *patterns)
{
    for (size_t i = 0; i < patterns->count; i++)
        free(patterns->items[i]);
    free(patterns->items);
}
