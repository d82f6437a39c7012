/* A job's options, as lines NAME=VALUE, or a configuration file if the input starts with "[". */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/options/parser.h"
#include "server/options/presets.h"
#include "server/options/stored.h"
#include "server/sources/checks.h"
#include "tests/fuzz/fuzz.h"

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
    }
    option_parser_fini(&parser);
}

static void try_configuration(const uint8_t *data, size_t size)
{
    int fd = file_holding(data, size);
    struct settings settings;
    struct error err = {0};
    if (read_configuration(fd, &settings, &err) || sources_check_settings(&settings.config, &err))
        expect_fair(err.status, &err);
    settings_fini(&settings);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] == '[')
        try_configuration(data, size);
    else
        try_fields((const char *)data, size);
    return 0;
}
