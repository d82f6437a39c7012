#include "server/cli/option_flags.h"

#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/options/help.h"
#include "server/options/types.h"

#define FLAG_WIDTH 21
#define HELP_WIDTH 56

static void add_names(struct names *names, enum option_place place, bool switches)
{
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (option_is_taken(option, place) && (option->type == OPTION_SWITCH) == switches)
            names_add(names, option->name);
    }
}

void option_flags_add(struct names *names, enum option_place place)
{
    add_names(names, place, true);
    names->switch_count = names->count;
    add_names(names, place, false);
}

static enum status add_from_file(struct option_parser *parser, const char *name, const char *path,
                                 struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return file_error(err, "open", path);
    char text[OPTION_SIZE_MAX_BYTES + 1]; /* One more, so that the parser sees an excess. */
    size_t size = fread(text, 1, sizeof text, file);
    enum status status = ferror(file) ? file_error(err, "read", path)
                                      : option_parser_add(parser, name, text, size, err);
    fclose(file);
    return status;
}

static enum status add_path(struct option_flags *flags, size_t row, const char *path,
                            struct error *err)
{
    if (flags->paths[row])
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" takes one file, but got \"%.150s\" and \"%.150s\"",
                         option_at(row)->name, flags->paths[row], path);
    flags->paths[row] = path;
    return option_parser_add_file(&flags->parser, row, err);
}

enum status option_flags_take(struct option_flags *flags, const char *flag, const char *value,
                              struct error *err)
{
    size_t row = option_index(flag);
    if (row < option_count() && option_at(row)->type == OPTION_FILE &&
        !option_has_word(option_at(row), value))
        return add_path(flags, row, value, err);
    value = value ? value : "true";
    if (value[0] == '@')
        return add_from_file(&flags->parser, flag, value + 1, err);
    return option_parser_add(&flags->parser, flag, value, strlen(value), err);
}

const char *option_flags_path(const struct option_flags *flags, const char *name)
{
    return flags->paths[option_index(name)];
}

void flag_print(const char *flag, const char *help)
{
    while (*help) {
        size_t length = strlen(help);
        const char *space = length > HELP_WIDTH ? text_find_last(help, ' ', HELP_WIDTH + 1) : NULL;
        length = space ? (size_t)(space - help) : length;
        printf("  %-*s %.*s\n", FLAG_WIDTH, flag, (int)length, help);
        help += length + (space != NULL);
        flag = "";
    }
}

static void replace(char *text, char from, char to)
{
    for (char *c = strchr(text, from); c; c = strchr(c, from))
        *c = to;
}

void option_flags_print(enum option_place place)
{
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (!option_is_taken(option, place))
            continue;
        char flag[64];
        snprintf(flag, sizeof flag, "--%s %s", option->name, option_placeholder(option));
        replace(flag, '_', '-');
        flag_print(flag, option_summary(option).text);
        if (place == PLACE_VERIFY) /* The details speak of optimizing. */
            continue;
        struct option_words details = option_details(option);
        replace(details.text, '`', '"');
        flag_print("", details.text);
    }
}
