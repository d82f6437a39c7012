#include "server/sources/checks.h"

#include <string.h>

#include "server/config/settings.h"
#include "server/options/stored.h"
#include "server/sources/list.h"
#include "server/sources/names.h"

static enum status resolve_hook(struct hook_rule *rule, const char *path, struct error *err)
{
    struct names hooks = {.kind = "hook"};
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (source_at(i)->hook)
            names_add(&hooks, source_at(i)->name);
    }
    size_t index;
    if (names_find(&hooks, rule->hook, &index, err))
        return error_at_line(err, path, rule->hook_line);
    /* The two differ at most in case and hyphens. */
    memcpy(rule->hook, hooks.items[index], strlen(rule->hook));
    return STATUS_OK;
}

static enum status check_rule(const struct hook_rule *rule, struct error *err)
{
    if (!rule->hook || !rule->match.count)
        return error_set(err, STATUS_INVALID_OPTION, "a rule needs hook (%s) and match (such as *)",
                         sources_spell_hooks().text);
    const struct source *source = source_named(rule->hook);
    if (rule->publish_to && source->check_publish_to(rule->publish_to, err))
        return err->status;
    const char *samples = rule->samples_artifact;
    if (samples && (!name_is_plain(samples) || !name_ends_with(samples, ".npz")))
        return error_set(err, STATUS_INVALID_OPTION,
                         "samples_artifact must be the path of an .npz file within the model's "
                         "folder, such as extra_files/samples.npz, with no step \".\" or \"..\"");
    if (json_object_get(rule->options, "folder") || json_object_get(rule->options, "data_name"))
        return error_set(err, STATUS_INVALID_OPTION,
                         "a rule takes neither folder nor data_name, as its hook lays out what is "
                         "published");
    struct options options;
    if (source->check_options &&
        (options_from_json(rule->options, &options, err) || source->check_options(&options, err)))
        return err->status;
    bool publishes = rule->publish_to || source->always_publishes;
    if (publishes && !rule->verifies && !rule->publish_unverified)
        return error_set(err, STATUS_INVALID_OPTION,
                         "with verify = false nothing is published; add publish_unverified = true");
    return STATUS_OK;
}

enum status sources_check_rules(struct hook_rule *rules, const char *path, struct error *err)
{
    for (struct hook_rule *rule = rules; rule; rule = rule->next) {
        if (rule->hook && resolve_hook(rule, path, err))
            return err->status;
        if (check_rule(rule, err))
            return error_in_rule(err, path, rule);
    }
    return STATUS_OK;
}

static bool has_rule(const struct config *config, const struct source *source)
{
    const struct hook_rule *rule = config->rules;
    while (rule && strcmp(rule->hook, source->name) != 0)
        rule = rule->next;
    return rule != NULL;
}

enum status sources_check_settings(const struct config *config, struct error *err)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        const struct source *source = source_at(i);
        if (source->check_settings && source->check_settings(config, err))
            return err->status;
        if (source->hook && source->hook->secret(config) && !has_rule(config, source))
            return error_set(err, STATUS_INVALID_OPTION,
                             "%s_webhook_secret is set, but no [rule NAME] has hook = %s",
                             source->name, source->name);
    }
    return STATUS_OK;
}
