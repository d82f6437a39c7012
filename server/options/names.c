#include "server/options/names.h"

#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "optimizer/base/bounds.h"
#include "server/options/synonyms.h"

/* Leaves room for what callers put before and after the message. */
#define CHOICES_BYTES_MAX 380

void names_add(struct names *names, const char *name)
{
    assert(names->count < NAMES_MAX && strlen(name) < NAME_LENGTH_MAX);
    names->items[names->count++] = name;
}

static int fold(char c)
{
    return c == '-' ? '_' : tolower((unsigned char)c);
}

/* In insertions, deletions, replacements and swaps. Typed text is cut at a length that no name has.
 */
static size_t distance(const char *typed, const char *name)
{
    size_t length = strnlen(typed, NAME_LENGTH_MAX);
    size_t rows[3][NAME_LENGTH_MAX + 1] = {0};
    for (size_t i = 0; i <= length; i++)
        rows[0][i] = i;
    size_t j = 1;
    for (; name[j - 1]; j++) {
        size_t *row = rows[j % 3];
        const size_t *above = rows[(j - 1) % 3];
        row[0] = j;
        for (size_t i = 1; i <= length; i++) {
            size_t replaced = above[i - 1] + (fold(typed[i - 1]) != fold(name[j - 1]));
            row[i] = smaller(replaced, smaller(above[i], row[i - 1]) + 1);
            if (i > 1 && j > 1 && fold(typed[i - 1]) == fold(name[j - 2]) &&
                fold(typed[i - 2]) == fold(name[j - 1]))
                row[i] = smaller(row[i], rows[(j - 2) % 3][i - 2] + 1);
        }
    }
    return rows[(j - 1) % 3][length];
}

static void append(struct error *err, const char *text)
{
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used, "%s", text);
}

struct name_text names_spelling(const struct names *names, size_t index)
{
    struct name_text name;
    snprintf(name.text, sizeof name.text, "%s%s", names->are_flags ? "--" : "",
             names->items[index]);
    for (char *c = name.text; names->are_flags && (c = strchr(c, '_'));)
        *c = '-';
    return name;
}

static void append_choices(struct error *err, const struct names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        struct name_text name = names_spelling(names, i);
        if (strlen(err->message) + strlen(name.text) > CHOICES_BYTES_MAX) {
            snprintf(name.text, sizeof name.text, " and %zu more", names->count - i);
            append(err, name.text);
            return;
        }
        append(err, i == 0 ? "; choose from " : ", ");
        append(err, name.text);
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

/* The longest name that the typed one has among its words, as fuse_gelu has gelu. */
static bool find_contained(const struct names *names, const char *typed, size_t *index)
{
    char words[NAME_LENGTH_MAX + 3];
    snprintf(words, sizeof words, "_%.*s_", NAME_LENGTH_MAX, typed);
    for (char *c = words; *c; c++)
        *c = (char)fold(*c);
    size_t longest = 0;
    for (size_t i = 0; i < names->count; i++) {
        char name[NAME_LENGTH_MAX + 3];
        snprintf(name, sizeof name, "_%s_", names->items[i]);
        if (strlen(name) > longest && strstr(words, name)) {
            longest = strlen(name);
            *index = i;
        }
    }
    return longest;
}

/* Empty where a guess would mislead: one letter turns a short word into another, and a third of a
 * long one. */
static struct name_text guess(const struct names *names, const char *typed)
{
    struct name_text found = synonym_find(names, typed);
    size_t length = strnlen(typed, NAME_LENGTH_MAX);
    size_t index = 0;
    size_t edits = names_nearest(names, typed, &index);
    bool is_near = length > 3 && edits <= length / 3;
    if (!*found.text &&
        ((is_near && edits == 1) || find_contained(names, typed, &index) || is_near))
        return names_spelling(names, index);
    return found;
}

enum status names_find(const struct names *names, const char *typed, size_t *index,
                       struct error *err)
{
    if (names_nearest(names, typed, index) == 0)
        return STATUS_OK;
    struct name_text meant = guess(names, typed);
    error_set(err, STATUS_INVALID_OPTION, "unknown %s \"%s%.*s\"", names->kind,
              names->are_flags ? "--" : "", NAME_LENGTH_MAX, typed);
    if (*meant.text) {
        append(err, "; did you mean \"");
        append(err, meant.text);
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
