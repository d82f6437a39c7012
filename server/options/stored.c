#include "server/options/stored.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/json_build.h"
#include "server/base/json_print.h"
#include "server/base/release.h"
#include "server/options/parser.h"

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

static json_t *kept_names(const char *name)
{
    json_t *names = json_array();
    for (; *name; name += strlen(name) + 1)
        names = with_item(names, json_string(name));
    return names;
}

json_t *options_to_json(const struct options *options)
{
    json_t *json = json_pack("{ss so so ss so}", "target", target_name(options->target), "passes",
                             passes_to_json(options->passes), "assume",
                             assumptions_to_json(options->assumptions), "external_data",
                             external_data_name(options->external_data), "require",
                             passes_to_json(options->required));
    /* Absent unless given, or the fingerprints of stored jobs would no longer match. */
    if (options->runtime)
        json = with_member(json, "runtime", json_string(release_name(options->runtime).text));
    if (options->opset)
        json = with_member(json, "opset", json_integer(options->opset));
    if (*options->float16_keep)
        json = with_member(json, "float16_keep", kept_names(options->float16_keep));
    if (options->verify)
        json = with_member(json, "verify", json_true());
    if (options->verify_tolerance > 0)
        json = with_member(json, "verify_tolerance", json_real(options->verify_tolerance));
    if (options->verify_timing)
        json = with_member(json, "verify_timing", json_true());
    return json;
}

enum status options_from_json(const json_t *json, struct options *options, struct error *err)
{
    char *text = json_text(json, JSON_COMPACT);
    if (!text)
        return error_no_memory(err);
    struct option_parser parser = {0};
    enum status status = option_parser_add(&parser, "options", text, strlen(text), err);
    if (!status)
        status = option_parser_finish(&parser, options, err);
    option_parser_fini(&parser);
    free(text);
    return status;
}
