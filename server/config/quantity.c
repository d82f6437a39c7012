#include "server/config/quantity.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"

struct unit {
    enum key_kind kind;
    uint64_t factor;
    const char *spellings[4]; /* The first is the one printed. */
};

/* In the order in which printing tries them. A lone letter is binary, as in systemd and Docker. */
static const struct unit units[] = {
    {KEY_SIZE, TIB, {"TiB", "Ti", "T"}},
    {KEY_SIZE, GIB, {"GiB", "Gi", "G"}},
    {KEY_SIZE, MIB, {"MiB", "Mi", "M"}},
    {KEY_SIZE, KIB, {"KiB", "Ki", "K"}},
    {KEY_SIZE, 1, {"B", "bytes"}},
    {KEY_SIZE, 1000000000000, {"TB"}},
    {KEY_SIZE, 1000000000, {"GB"}},
    {KEY_SIZE, 1000000, {"MB"}},
    {KEY_SIZE, 1000, {"kB"}},
    {KEY_DURATION, DAY_S, {"d", "day", "days"}},
    {KEY_DURATION, 3600, {"h", "hour", "hours"}},
    {KEY_DURATION, 60, {"m", "min", "minute", "minutes"}},
    {KEY_DURATION, 1, {"s", "sec", "second", "seconds"}},
};

/* 0 if there is no such unit. */
static uint64_t unit_factor(enum key_kind kind, const char *typed)
{
    if (!*typed)
        return 1;
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        for (size_t i = 0; i < COUNT_OF(unit->spellings) && unit->spellings[i]; i++) {
            if (unit->kind == kind && strcasecmp(unit->spellings[i], typed) == 0)
                return unit->factor;
        }
    }
    return 0;
}

/* Negative if the text is no quantity. A double is exact throughout every key's range. */
static double read_amount(enum key_kind kind, const char *text)
{
    char *end;
    double amount = strtod(text, &end);
    /* strtod alone would also take "-1", "inf" and "0x10". */
    if (end == text || end != text + strspn(text, DIGITS "."))
        return -1;
    uint64_t factor = unit_factor(kind, end + strspn(end, " \t"));
    /* "1.000" is a thousand to many, and there are no fractions of the smallest unit. */
    if (factor == 0 || (factor == 1 && strchr(text, '.')))
        return -1;
    return round(amount * (double)factor);
}

static const char *description(enum key_kind kind)
{
    if (kind == KEY_SIZE)
        return "a size such as 500MB or 2GiB,";
    return kind == KEY_DURATION ? "a duration such as 90s, 10m, 2h or 7d," : "a number";
}

/* Units ignore case, but for these two, whose case suggests another meaning. */
static const char *ambiguity(const struct key *key, const char *text)
{
    const char *unit = text + strspn(text, DIGITS ". \t");
    if (key->kind == KEY_DURATION && strcmp(unit, "M") == 0)
        return "months or minutes; write days, as in 30d, or min";
    bool is_rate = strstr(key->name, "_per_s") != NULL;
    return is_rate && *unit && unit[strlen(unit) - 1] == 'b'
               ? "bits or bytes; write bytes, with a B"
               : NULL;
}

enum status quantity_parse(const struct key *key, const char *text, uint64_t *number,
                           struct error *err)
{
    if (ambiguity(key, text))
        return error_set(err, STATUS_INVALID_OPTION, "%s = %.64s may mean %s", key->name, text,
                         ambiguity(key, text));
    double amount = read_amount(key->kind, text);
    if (amount < (double)key->min || amount > (double)key->max)
        return error_set(err, STATUS_INVALID_OPTION, "%s takes %s from %s to %s, not \"%.64s\"",
                         key->name, description(key->kind), quantity_format(key, key->min).text,
                         quantity_format(key, key->max).text, text);
    *number = (uint64_t)amount;
    return STATUS_OK;
}

struct quantity_text quantity_format(const struct key *key, uint64_t number)
{
    const char *suffix = "";
    for (size_t i = 0; i < COUNT_OF(units) && number > 0 && !*suffix; i++) {
        if (units[i].kind == key->kind && number % units[i].factor == 0) {
            number /= units[i].factor;
            suffix = units[i].spellings[0];
        }
    }
    struct quantity_text formatted;
    snprintf(formatted.text, sizeof formatted.text, "%" PRIu64 "%s", number, suffix);
    return formatted;
}
