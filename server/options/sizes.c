#include "server/options/sizes.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "optimizer/shape/dim.h"
#include "server/base/text.h"

#define DIGITS "0123456789"
#define QUOTES "\"'"
#define BLANKS " \t"
#define ITEM_ENDS ",;\r\n"
#define TIMES_SIGN "\xC3\x97"

static const char *skip(const char *at, const char *characters)
{
    return at + strspn(at, characters);
}

/* The number that follows the one at `at`, or NULL. In `a=1,0=2` the 0 is a name. */
static const char *next_size(const char *at)
{
    at = skip(skip(at, DIGITS), BLANKS QUOTES);
    if (!strncmp(at, TIMES_SIGN, strlen(TIMES_SIGN)))
        at += strlen(TIMES_SIGN);
    else if (*at && strchr("xX*,", *at))
        at++;
    else
        return NULL;
    at = skip(at, BLANKS QUOTES);
    const char *end = skip(at, DIGITS);
    return end == at || strspn(skip(end, BLANKS QUOTES), "=:._") ? NULL : at;
}

static const char *first_size(const char *sign)
{
    return skip(sign + 1, BLANKS QUOTES "[(");
}

static const char *sizes_end(const char *at)
{
    while (next_size(at))
        at = next_size(at);
    at = skip(at, DIGITS);
    const char *closer = skip(at, BLANKS QUOTES ",");
    return strspn(closer, "])") ? closer + 1 : at;
}

/* A name may hold a colon, as input:0 does, so a colon is the sign only where there is no other. */
static const char *find_sign(const char *text, size_t length, bool takes_last)
{
    const char *equals = takes_last ? text_find_last(text, '=', length) : memchr(text, '=', length);
    return equals ? equals : text_find_last(text, ':', length);
}

size_t sizes_item_length(const char *text)
{
    size_t length = strcspn(text, ITEM_ENDS);
    const char *sign = find_sign(text, length, false);
    if (!sign)
        return length;
    const char *end = sizes_end(first_size(sign));
    /* What is no size stays with its item, for the error to quote. */
    return (size_t)(end - text) + strcspn(end, ITEM_ENDS BLANKS);
}

/* As in 16,000, which would otherwise be read as 16x0. */
static bool follows_thousands_comma(const char *at)
{
    return at[-1] == ',' && at[0] == '0' && strspn(at, DIGITS) == 3;
}

static enum status refuse(const char *option, const char *item, struct error *err)
{
    return error_set(err, STATUS_INVALID_OPTION,
                     "\"%s\" takes a name and whole numbers from 0 to %d, as in batch=1 or "
                     "pixels=1x3x224x224, not \"%.100s\"",
                     option, LARGEST_DIM, item);
}

enum status sizes_item_spell(const char *option, const char *item, char *spelled, size_t size,
                             struct error *err)
{
    const char *sign = find_sign(item, strlen(item), true);
    const char *name_end = sign ? sign : item;
    while (name_end > item && strchr(BLANKS QUOTES, name_end[-1]))
        name_end--;
    if (name_end == item || !strspn(first_size(sign), DIGITS) ||
        *skip(sizes_end(first_size(sign)), BLANKS QUOTES))
        return refuse(option, item, err);
    size_t used = (size_t)snprintf(spelled, size, "%.*s", (int)(name_end - item), item);
    char before = '=';
    for (const char *at = first_size(sign); at && used < size; at = next_size(at)) {
        long long number = strtoll(at, NULL, 10);
        if (number > LARGEST_DIM || follows_thousands_comma(at))
            return refuse(option, item, err);
        used += (size_t)snprintf(spelled + used, size - used, "%c%lld", before, number);
        before = 'x';
    }
    if (used >= size)
        return error_set(err, STATUS_LIMIT, "\"%s\" is longer than %zu bytes", option, size - 2);
    return STATUS_OK;
}
