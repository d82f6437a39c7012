#include "server/config/file.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/config/hook_rules.h"
#include "server/options/presets.h"
#include "server/options/types.h"

#define LINE_BYTES 200
#define SPACES " \t\v\f"
#define NO_BREAK_SPACE "\xC2\xA0"

struct reading {
    struct settings *settings;
    FILE *file;
    int line_number;
    char section[LINE_BYTES];
    struct error failure; /* The first, after which no line is read. */
};

static char *fail(struct reading *reading, const char *message)
{
    error_set(&reading->failure, STATUS_INVALID_OPTION, "%s", message);
    return NULL;
}

/* CRLF and a lone CR both read as a line feed. */
static int next_byte(FILE *file)
{
    int c = getc(file);
    if (c != '\r')
        return c;
    c = getc(file);
    if (c != '\n')
        ungetc(c, file);
    return '\n';
}

/* One line, without its indentation and its comment. NULL at the end, or after a failure. */
static char *next_line(struct reading *reading, char *line, int size)
{
    int c = reading->failure.status ? EOF : next_byte(reading->file);
    if (c == EOF)
        return NULL;
    reading->line_number++;

    int length = 0;
    bool in_comment = false;
    for (int previous = ' '; c != EOF && c != '\n'; previous = c, c = next_byte(reading->file)) {
        if (c == '\0')
            return fail(reading, "it holds NUL bytes, as UTF-16 does; save the file as UTF-8");
        in_comment |= (c == '#' || c == ';') && (length == 0 || isspace(previous));
        if (in_comment || (isspace(c) && (length == 0 || length == size - 1)))
            continue;
        if (length == size - 1)
            return fail(reading, "the line is too long; continue a list by repeating its key, "
                                 "and give any other long value as a variable");
        line[length++] = (char)c;
        /* It looks like a space, but would become part of a secret or a pattern. */
        if (length >= 2 && !memcmp(line + length - 2, NO_BREAK_SPACE, 2))
            return fail(reading, "it holds a no-break space, as text from a web page may; "
                                 "type a plain space in its place");
        if (length == sizeof BYTE_ORDER_MARK - 1 && !memcmp(line, BYTE_ORDER_MARK, (size_t)length))
            length = 0;
    }
    line[length] = '\0';
    return line;
}

/* `out` has room for a line. */
static enum status unquote(const char *key, const char *value, char *out, struct error *err)
{
    int length = (int)strlen(value);
    bool is_quoted = value[0] == '"' || value[0] == '\'';
    if (is_quoted && (length < 2 || value[length - 1] != value[0]))
        return error_set(err, STATUS_INVALID_OPTION, "the value of %s lacks its closing quote",
                         key);
    snprintf(out, LINE_BYTES, "%.*s", is_quoted ? length - 2 : length, value + is_quoted);
    return STATUS_OK;
}

static enum status set_key(struct settings *settings, const char *name, const char *value,
                           struct error *err)
{
    struct names names = key_names();
    size_t row;
    if (names_find(&names, name, &row, err))
        return err->status;
    if (key_at(row)->kind == KEY_LIST)
        return settings_set(settings, row, value, SOURCE_FILE, err);
    if (settings->held[row].source == SOURCE_FILE)
        return error_set(err, STATUS_INVALID_OPTION, "%s is set twice", names.items[row]);
    char unquoted[LINE_BYTES];
    if (unquote(names.items[row], value, unquoted, err))
        return err->status;
    return settings_set(settings, row, unquoted, SOURCE_FILE, err);
}

/* `token` is both an option and a setting, and its value tells which. No error may quote a secret.
 */
static bool is_choice_of_option(const char *name, const char *value)
{
    size_t row = option_index(name);
    char word[LINE_BYTES];
    return row < option_count() && !unquote(name, value, word, &(struct error){0}) && *word &&
           option_has_word(option_at(row), word);
}

static enum status set_rule_key(const struct reading *reading, const char *rule, const char *name,
                                const char *value, struct error *err)
{
    struct names keys = key_names();
    size_t row;
    if (names_nearest(&keys, name, &row) == 0 && !is_choice_of_option(keys.items[row], value))
        return error_set(err, STATUS_INVALID_OPTION, "%s is a setting; move it above the rules",
                         keys.items[row]);
    /* A list's own parser skips the quotes around the items of a list. */
    char unquoted[LINE_BYTES];
    bool is_list = strchr(value, ',') != NULL;
    if (!is_list && unquote(name, value, unquoted, err))
        return err->status;
    return hook_rules_set(&reading->settings->config.rules, rule, name, is_list ? value : unquoted,
                          reading->line_number, err);
}

static enum status set_preset(const char *name, const char *value, struct error *err)
{
    struct names keys = key_names();
    size_t row;
    if (names_nearest(&keys, name, &row) == 0)
        return error_set(err, STATUS_INVALID_OPTION, "%s is a setting; move it above [presets]",
                         keys.items[row]);
    return preset_define(name, value, err);
}

static enum status take_entry(struct reading *reading, const char *name, const char *value)
{
    const char *section = reading->section;
    struct error *err = &reading->failure;
    size_t word = strcspn(section, " :.");
    const char *rule = section + word + strspn(section + word, " :.");
    if (word == strlen("rule") && strncasecmp(section, "rule", word) == 0)
        return set_rule_key(reading, *rule ? rule : "default", name, value, err);
    struct names sections = {
        .kind = "section", .items = {"service", "presets", "rule NAME"}, .count = 3};
    size_t index = 0;
    if (*section && names_find(&sections, section, &index, err))
        return err->status;
    return index == 0 ? set_key(reading->settings, name, value, err) : set_preset(name, value, err);
}

static char *trimmed(char *text)
{
    text += strspn(text, SPACES);
    for (size_t length = strlen(text); length && strchr(SPACES, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* A line that does not parse is not quoted, as it may hold a secret. */
static void take_line(struct reading *reading, char *line)
{
    char *mark = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!mark) {
        fail(reading, "expected KEY = VALUE or [SECTION]");
        return;
    }
    *mark = '\0';
    if (*line == '[')
        snprintf(reading->section, sizeof reading->section, "%s", line + 1);
    else
        take_entry(reading, trimmed(line), trimmed(mark + 1));
}

enum status settings_read_file(struct settings *settings, const char *path, struct error *err)
{
    struct reading reading = {.settings = settings, .file = fopen(path, "re")};
    if (!reading.file)
        return file_error(err, "open", path);
    for (char line[LINE_BYTES]; next_line(&reading, line, sizeof line);)
        if (*trimmed(line))
            take_line(&reading, trimmed(line));
    enum status status = ferror(reading.file) ? file_error(err, "read", path) : STATUS_OK;
    fclose(reading.file);
    if (status)
        return status;
    if (!reading.failure.status)
        return hook_rules_finish(settings->config.rules, path, err);
    *err = reading.failure;
    return error_at_line(err, path, reading.line_number);
}
