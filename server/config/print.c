#include "server/config/print.h"

#include <stdio.h>
#include <string.h>

#include "server/config/quantity.h"

static bool has_value(const struct key *key, const struct config *config)
{
    if (key->kind == KEY_LIST)
        return ((const struct text_list *)key_value(key, config))->count > 0;
    return key_is_number(key) || key->kind == KEY_SWITCH ||
           *(const char *const *)key_value(key, config);
}

static void print_value(const struct key *key, const struct config *config)
{
    const void *value = key_value(key, config);
    if (key_is_number(key)) {
        fputs(quantity_format(key, *(const uint64_t *)value).text, stdout);
    } else if (key->kind == KEY_SWITCH) {
        fputs(*(const bool *)value ? "true" : "false", stdout);
    } else if (key->kind == KEY_LIST) {
        const struct text_list *list = value;
        for (size_t i = 0; i < list->count; i++)
            printf("%s%s", i ? ", " : "", list->items[i]);
    } else {
        fputs(key->kind == KEY_SECRET ? "(hidden)" : *(const char *const *)value, stdout);
    }
}

void settings_print(const struct settings *settings)
{
    static const char *const sources[] = {"", "  # aws", "  # file", "  # environment", "  # flag"};
    for (size_t row = 0; row < key_count(); row++) {
        const struct key *key = key_at(row);
        bool is_set = has_value(key, &settings->config);
        /* Commented out, so that the output cannot make "(hidden)" a token. */
        printf("%s%s = ", is_set && key->kind != KEY_SECRET ? "" : "#", key->name);
        if (is_set)
            print_value(key, &settings->config);
        puts(sources[settings->held[row].source]);
    }
}

static const char *placeholder(const struct key *key)
{
    static const char *const by_kind[] = {
        [KEY_COUNT] = "N",           [KEY_SIZE] = "SIZE", [KEY_DURATION] = "TIME",
        [KEY_ADDRESS] = "HOST:PORT", [KEY_PATH] = "FILE", [KEY_LOG_LEVEL] = "LEVEL",
        [KEY_SWITCH] = "",           [KEY_LIST] = "LIST", [KEY_TEXT] = "TEXT",
    };
    return strstr(key->name, "_dir") ? "DIR" : by_kind[key->kind];
}

void settings_print_flags(const struct config *defaults)
{
    for (size_t row = 0; row < key_count(); row++) {
        const struct key *key = key_at(row);
        if (key->kind == KEY_SECRET)
            continue;
        char flag[64];
        snprintf(flag, sizeof flag, "--%s %s", key->name, placeholder(key));
        for (char *c = strchr(flag, '_'); c; c = strchr(c, '_'))
            *c = '-';
        printf("  %-24s %s", flag, key->help);
        if (key->kind != KEY_SWITCH && has_value(key, defaults)) {
            fputs(" [", stdout);
            print_value(key, defaults);
            putchar(']');
        }
        putchar('\n');
    }
}
