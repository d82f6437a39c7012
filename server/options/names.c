#include "server/options/names.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "optimizer/base/bounds.h"

#define NAME_LENGTH_MAX 64

void names_add(struct names *names, const char *name)
{
    assert(names->count < NAMES_MAX && strlen(name) < NAME_LENGTH_MAX);
    names->items[names->count++] = name;
}

static int fold(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

/* Levenshtein's distance. Typed text is cut at a length that no name reaches. */
static size_t distance(const char *typed, const char *name)
{
    size_t length = strnlen(typed, NAME_LENGTH_MAX);
    size_t row[NAME_LENGTH_MAX + 1];
    for (size_t i = 0; i <= NAME_LENGTH_MAX; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = diagonal + (fold(typed[i - 1]) != fold(*name));
            diagonal = row[i];
            row[i] = smaller(replaced, smaller(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s", text);
}

static void append_name(struct error *err, const struct names *names, size_t index)
{
    char *added = err->message + strlen(err->message);
    append(err, names->are_flags ? "--" : "");
    append(err, names->items[index]);
    for (; names->are_flags && *added; added++) {
        if (*added == '_')
            *added = '-';
    }
}

static void append_choices(struct error *err, const struct names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        append(err, i == 0 ? "; choose from " : ", ");
        append_name(err, names, i);
    }
}

size_t names_nearest(const struct names *names, const char *typed, size_t *index)
{
    size_t nearest = SIZE_MAX;
    /* Every start looks up the built-in presets, for which distances would take milliseconds. */
    for (*index = 0; *index < names->count; ++*index) {
        if (strcmp(typed, names->items[*index]) == 0)
            return 0;
    }
    *index = 0;
    for (size_t i = 0; i < names->count; i++) {
        size_t edits = distance(typed, names->items[i]);
        if (edits < nearest) {
            nearest = edits;
            *index = i;
        }
    }
    return nearest;
}

enum status names_find(const struct names *names, const char *typed, size_t *index,
                       struct error *err)
{
    size_t nearest = names_nearest(names, typed, index);
    if (nearest == 0)
        return STATUS_OK;

    error_set(err, STATUS_INVALID_OPTION, "unknown %s \"%s%.*s\"", names->kind,
              names->are_flags ? "--" : "", NAME_LENGTH_MAX, typed);
    /* A guess would mislead with more than half of the letters wrong ("input" for "output"), or
     * for a short word, which one letter turns into another ("gpu" for "cpu"). */
    size_t length = strnlen(typed, NAME_LENGTH_MAX);
    if (length > 3 && nearest <= length / 2) {
        append(err, "; did you mean \"");
        append_name(err, names, *index);
        append(err, "\"?");
    } else {
        append_choices(err, names);
    }
    return STATUS_INVALID_OPTION;
}

enum status switch_parse(const char *name, const char *text, bool *value, struct error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(text, words[i]) == 0) {
            *value = i % 2 == 1;
            return STATUS_OK;
        }
    }
    return error_set(err, STATUS_INVALID_OPTION, "%s takes true or false, not \"%.64s\"", name,
                     text);
}
