#include "server/json/catalogue.h"

#include <string.h>

#include "optimizer/options.h"
#include "server/json/build.h"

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

json_t *catalogue_to_json(void)
{
    json_t *passes = json_array();
    for (size_t i = 0; i < pass_count(); i++)
        passes = with_item(passes, pass_to_json(pass_at(i)));
    return json_pack("{so so}", "targets", targets_to_json(~0U), "passes", passes);
}
