#include "server/options/catalogue.h"

#include <string.h>

#include "optimizer/api/options.h"
#include "server/base/json_build.h"
#include "server/options/presets.h"
#include "server/options/stored.h"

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
    return json_pack("{ss so}", "name", preset_name(index), "passes", by_target);
}

json_t *catalogue_to_json(void)
{
    json_t *passes = json_array();
    for (size_t i = 0; i < pass_count(); i++)
        passes = with_item(passes, pass_to_json(pass_at(i)));
    json_t *presets = json_array();
    for (size_t i = 0; i < preset_count(); i++)
        presets = with_item(presets, preset_to_json(i));
    return json_pack("{so so so}", "targets", targets_to_json(~0U), "passes", passes, "presets",
                     presets);
}
