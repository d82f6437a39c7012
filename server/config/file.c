#include "server/config/file.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/options/presets.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct reading {
    struct settings *settings;
    FILE *file;
    int line_number;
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

/*
 * Gives inih one line, without its indentation and its comment. Left to itself, inih would read an
 * indented key as more of the value above, and the rest of a long line as a line of its own.
 */
static char *next_line(char *line, int size, void *context)
{
    struct reading *reading = context;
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
        if (length == sizeof BYTE_ORDER_MARK - 1 && !memcmp(line, BYTE_ORDER_MARK, (size_t)length))
            length = 0;
    }
    line[length] = '\0';
    return line;
}

static enum status set_key(struct settings *settings, const char *name, const char *value,
                           struct error *err)
{
    struct names names = key_names();
    size_t row;
    if (names_find(&names, name, &row, err))
        return err->status;
    if (settings->held[row].source == SOURCE_FILE && key_at(row)->kind != KEY_LIST)
        return error_set(err, STATUS_INVALID_OPTION, "%s is set twice", names.items[row]);

    char unquoted[INI_MAX_LINE];
    if (key_at(row)->kind != KEY_LIST && (value[0] == '"' || value[0] == '\'')) {
        size_t length = strlen(value);
        if (length < 2 || value[length - 1] != value[0])
            return error_set(err, STATUS_INVALID_OPTION, "the value of %s lacks its closing quote",
                             names.items[row]);
        snprintf(unquoted, sizeof unquoted, "%.*s", (int)length - 2, value + 1);
        value = unquoted;
    }
    return settings_set(settings, row, value, SOURCE_FILE, err);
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

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct reading *reading = context;
    struct error *err = &reading->failure;
    struct names sections = {.kind = "section", .items = {"service", "presets"}, .count = 2};
    size_t index = 0;
    if (*section && names_find(&sections, section, &index, err))
        return 0;
    return !(index == 0 ? set_key(reading->settings, name, value, err)
                        : set_preset(name, value, err));
}

enum status settings_read_file(struct settings *settings, const char *path, struct error *err)
{
    struct reading reading = {.settings = settings, .file = fopen(path, "re")};
    if (!reading.file)
        return file_error(err, "open", path);
    int bad_line = ini_parse_stream(next_line, &reading, take_entry, &reading);
    enum status status = ferror(reading.file) ? file_error(err, "read", path) : STATUS_OK;
    fclose(reading.file);
    if (status || (!bad_line && !reading.failure.status))
        return status;

    /* inih reads on after a syntax error. The line is not quoted, as it may hold a secret. */
    if (bad_line && (bad_line < reading.line_number || !reading.failure.status)) {
        reading.line_number = bad_line;
        fail(&reading, "expected KEY = VALUE or [SECTION]");
    }
    char place[256];
    snprintf(place, sizeof place, "%.200s:%d", path, reading.line_number);
    *err = reading.failure;
    return error_at(err, place);
}
