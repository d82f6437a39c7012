#include "server/options/stored.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/json_build.h"
#include "server/base/json_print.h"
#include "server/options/parser.h"
#include "server/options/types.h"

json_t *passes_to_json(uint64_t passes)
{
    json_t *names = json_array();
    for (size_t i = 0; i < pass_count(); i++) {
        if (passes & PASS_BIT(i))
            names = with_item(names, json_string(pass_at(i)->name));
    }
    return names;
}

json_t *assumptions_to_json(unsigned assumptions)
{
    json_t *names = json_array();
    for (enum assumption each = 0; each < ASSUMPTION_COUNT; each++) {
        if (assumptions & ASSUMPTION_BIT(each))
            names = with_item(names, json_string(assumption_name(each)));
    }
    return names;
}

/* A list that only subtracts would stand for the defaults, so an empty one adds each pass first. */
static json_t *with_barred(json_t *json, const struct options *options)
{
    json_t *names = passes_to_json(options->passes ? options->passes : options->barred);
    for (size_t i = 0; i < pass_count(); i++) {
        if (options->barred & PASS_BIT(i))
            names = with_item(names, json_sprintf("-%s", pass_at(i)->name));
    }
    return with_member(json, "passes", names);
}

/* An option that is not set is absent, or the fingerprints of stored jobs would no longer match. */
json_t *options_to_json(const struct options *options)
{
    json_t *json = json_object();
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (option->is_always_stored || option_is_set(option, options))
            json = with_member(json, option->name, option_to_json(option, options));
    }
    return options->max_drift.is_set ? with_barred(json, options) : json;
}

json_t *with_interface_options(json_t *object, const struct options *options)
{
    static const char *const names[] = {"outputs", "token", "shapes", "float16_io"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct option_info *option = option_at(option_index(names[i]));
        if (option_is_set(option, options))
            object = with_member(object, option->name, option_to_json(option, options));
    }
    return object;
}

enum status options_from_json(const json_t *json, struct options *options, struct error *err)
{
    char *text = json_text(json, JSON_COMPACT);
    if (!text)
        return error_no_memory(err);
    struct option_parser parser = {.is_stored = true};
    enum status status = option_parser_add(&parser, OPTIONS_OBJECT, text, strlen(text), err);
    if (!status)
        status = option_parser_finish(&parser, options, err);
    option_parser_fini(&parser);
    free(text);
    return status;
}
