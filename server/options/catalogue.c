#include "server/options/catalogue.h"

#include <string.h>

#include "optimizer/api/options.h"
#include "server/base/json_build.h"
#include "server/base/release.h"
#include "server/options/help.h"
#include "server/options/presets.h"
#include "server/options/stored.h"
#include "server/options/types.h"

static json_t *targets_to_json(unsigned targets)
{
    json_t *names = json_array();
    for (int target = 0; target < TARGET_COUNT; target++) {
        if (targets & TARGET_BIT(target))
            names = with_item(names, json_string(target_name((enum target)target)));
    }
    return names;
}

static json_t *operators_to_json(const char *words)
{
    json_t *names = json_array();
    while (words && *words) {
        size_t length = strcspn(words, " ");
        names = with_item(names, json_stringn(words, length));
        words += length + strspn(words + length, " ");
    }
    return names;
}

static json_t *pass_to_json(const struct pass_info *pass)
{
    return json_pack("{ss ss sb so so so}", "name", pass->name, "summary", pass->summary, "lossy",
                     pass->lossy, "usable_on", targets_to_json(pass->usable_on), "default_on",
                     targets_to_json(pass->default_on), "operators",
                     operators_to_json(pass->operators));
}

static json_t *preset_to_json(size_t index)
{
    json_t *by_target = json_object();
    for (enum target target = 0; target < TARGET_COUNT; target++)
        by_target = with_member(by_target, target_name(target),
                                passes_to_json(preset_passes(index, target)));
    json_t *json = json_pack("{ss so}", "name", preset_name(index), "passes", by_target);
    for (size_t row = 0; row < option_count(); row++) {
        if (*preset_value(index, row))
            json = with_member(json, option_at(row)->name, json_string(preset_value(index, row)));
    }
    return json;
}

static json_t *choices_to_json(const struct option_info *option)
{
    json_t *names = json_array();
    for (size_t i = 0; option_choice(option, i); i++) {
        if (*option_choice(option, i))
            names = with_item(names, json_string(option_choice(option, i)));
    }
    return names;
}

/* Under the names that JSON Schema gives them. */
static json_t *with_values(json_t *json, const struct option_info *option)
{
    if (option->type == OPTION_INTEGER) {
        json = with_member(json, "minimum", json_integer((json_int_t)option->least));
        return with_member(json, "maximum", json_integer((json_int_t)option->most));
    }
    if (option->type == OPTION_NUMBER || option->type == OPTION_AMOUNT) {
        json = with_member(json, option->type == OPTION_AMOUNT ? "minimum" : "exclusiveMinimum",
                           json_real(option->least));
        return with_member(json, "maximum", json_real(option->most));
    }
    if (option->type == OPTION_RELEASE)
        return with_member(json, "default", json_string(release_name(OLDEST_RELEASE).text));
    if (option->type == OPTION_CHOICE && *option_choice(option, 0))
        json = with_member(json, "default", json_string(option_choice(option, 0)));
    return option_choice(option, 0) ? with_member(json, "enum", choices_to_json(option)) : json;
}

static json_t *commands_to_json(const struct option_info *option)
{
    json_t *names = json_array();
    if (option_is_taken(option, PLACE_OPTIMIZE))
        names = with_item(names, json_string("optimize"));
    if (option_is_taken(option, PLACE_VERIFY))
        names = with_item(names, json_string("verify"));
    return names;
}

static json_t *row_to_json(const struct option_info *option)
{
    json_t *json =
        json_pack("{ss ss ss ss ss so}", "name", option->name, "type", option_type_name(option),
                  "summary", option_summary(option).text, "details", option_details(option).text,
                  "placeholder", option_placeholder(option), "commands", commands_to_json(option));
    if (option->example)
        json = with_member(json, "example", json_string(option->example));
    if (option->turns_on)
        json = with_member(json, "turns_on", json_string(option->turns_on));
    return with_values(json, option);
}

json_t *catalogue_to_json(void)
{
    json_t *passes = json_array();
    for (size_t i = 0; i < pass_count(); i++)
        passes = with_item(passes, pass_to_json(pass_at(i)));
    json_t *presets = json_array();
    for (size_t i = 0; i < preset_count(); i++)
        presets = with_item(presets, preset_to_json(i));
    json_t *options = json_array();
    for (size_t i = 0; i < option_count(); i++)
        options = with_item(options, row_to_json(option_at(i)));
    return json_pack("{so so so so}", "targets", targets_to_json(~0U), "passes", passes, "presets",
                     presets, "options", options);
}
