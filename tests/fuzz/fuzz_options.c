/*
 * A job's options as lines NAME=VALUE. An input that starts with "[" is a configuration file, with
 * "#" a token file, and with "$" such lines as the environment.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/access/tokens.h"
#include "server/config/environment.h"
#include "server/options/parser.h"
#include "server/options/presets.h"
#include "server/options/stored.h"
#include "server/sources/checks.h"
#include "tests/fuzz/fuzz.h"

#define LINES_MAX 16

static bool was_taken[OPTIONS_MAX];

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    struct error err = {0};
    expect(!presets_define_built_in(&err), "%s", err.message);
    return 0;
}

/* A stored job keeps its options as JSON, and must get the same ones back. */
static void expect_to_survive_storing(const struct options *options)
{
    json_t *stored = options_to_json(options);
    expect(stored, "accepted options cannot be said in JSON");
    struct options loaded;
    struct error err = {0};
    enum status status = options_from_json(stored, &loaded, &err);
    expect(!status, "stored options are refused: %s", err.message);
    json_t *again = options_to_json(&loaded);
    expect(json_equal(stored, again), "stored options come back changed");
    json_decref(stored);
    json_decref(again);
}

static enum status add_line(struct option_parser *parser, const char *line, size_t size,
                            struct error *err)
{
    const char *sign = memchr(line, '=', size);
    if (!sign)
        return STATUS_OK;
    size_t name_size = (size_t)(sign - line), value_size = size - name_size - 1;
    char *name = strndup(line, name_size), *value = copy_of(sign + 1, value_size);
    enum status status = option_parser_add(parser, name, value, value_size, err);
    free(name);
    free(value);
    return status;
}

static void try_fields(const char *text, size_t size)
{
    struct option_parser parser = {.takes_urls = true};
    struct error err = {0};
    enum status status = STATUS_OK;
    for (size_t at = 0; at < size && !status;) {
        const char *end = memchr(text + at, '\n', size - at);
        size_t length = end ? (size_t)(end - text) - at : size - at;
        status = add_line(&parser, text + at, length, &err);
        at += length + 1;
    }
    struct options options;
    if (!status)
        status = option_parser_finish(&parser, &options, &err);
    expect_fair(status, &err);
    if (!status) {
        expect(options.verify == option_parser_wants_verify(&parser), "verify is in doubt");
        expect_to_survive_storing(&options);
        for (size_t row = 0; row < option_count(); row++)
            was_taken[row] |= parser.given[row].value != NULL;
    }
    option_parser_fini(&parser);
}

static void check_settings(struct config *config)
{
    if (config->s3_identity_file) /* It would be read, and an input may name any file. */
        config->s3_identity_file = "/dev/null";
    struct error err = {0};
    expect_fair(sources_check_settings(config, &err), &err);
    for (const struct hook_rule *rule = config->rules; rule; rule = rule->next) {
        for (size_t i = 0; i < rule->match.count; i++) {
            const char *pattern = rule->match.items[i];
            expect(*pattern && (strpbrk(pattern, "[\\") || patterns_match(&rule->match, pattern)),
                   "the pattern \"%s\" matches nothing", pattern);
        }
    }
}

static void try_configuration(const uint8_t *data, size_t size)
{
    int fd = file_holding(data, size);
    struct settings settings;
    struct error err = {0};
    if (read_configuration(fd, &settings, &err))
        expect_fair(err.status, &err);
    else
        check_settings(&settings.config);
    settings_fini(&settings);
    close(fd);
}

static void try_environment(const char *data, size_t size)
{
    char *text = strndup(data, size), *rest = text, *lines[LINES_MAX + 1] = {0}, **own = environ;
    for (size_t i = 0; i < LINES_MAX; i++)
        lines[i] = strsep(&rest, "\n");
    struct settings settings;
    struct error err = {0};
    expect(!settings_init(&settings, &err), "%s", err.message);
    environ = lines;
    enum status status = settings_read_environment(&settings, &err);
    environ = own;
    expect_fair(status, &err);
    if (!status)
        check_settings(&settings.config);
    settings_fini(&settings);
    free(text);
}

/* A line's token may write only if the line says so, or says nothing. */
static void expect_scopes_as_written(const struct tokens *tokens, char *line)
{
    char *rest = NULL, *token = strtok_r(line, " \t,", &rest);
    if (!token || strchr("#;", *token) || !(tokens_scopes(tokens, token) & SCOPE_WRITE))
        return;
    rest[strcspn(rest, "#")] = '\0';
    expect(strcasestr(rest, "write") || !strcasestr(rest, "read"), "%s may write", token);
}

static void try_tokens(const char *data, size_t size)
{
    int fd = file_holding(data, size);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct tokens tokens;
    struct error err = {0};
    enum status status = tokens_init(&tokens, &(struct config){.token_file = path}, &err);
    expect_fair(status, &err);
    expect(status || (tokens.count && !tokens_scopes(&tokens, "")), "the service is left open");
    char *text = strndup(data, size);
    for (char *rest = text; !status && rest;)
        expect_scopes_as_written(&tokens, strsep(&rest, "\r\n"));
    free(text);
    tokens_fini(&tokens);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    if (size && *text == '[')
        try_configuration(data, size);
    else if (size && *text == '#')
        try_tokens(text + 1, size - 1);
    else if (size && *text == '$')
        try_environment(text + 1, size - 1);
    else
        try_fields(text, size);
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    (void)seed;
    if (have_seeds_just_ended()) {
        for (size_t row = 0; row < option_count(); row++) {
            const struct option_info *option = option_at(row);
            expect(was_taken[row] || !option_is_taken(option, PLACE_QUERY),
                   "no seed has a good value for %s", option->name);
        }
    }
    return LLVMFuzzerMutate(data, size, max_size);
}
