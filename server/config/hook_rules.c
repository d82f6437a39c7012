#include "server/config/hook_rules.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/config/settings.h"
#include "server/options/stored.h"
#include "server/options/table.h"

enum rule_key {
    RULE_HOOK,
    RULE_MATCH,
    RULE_PUBLISH_TO,
    RULE_PUBLISH_UNVERIFIED,
    RULE_SAMPLES_ARTIFACT,
    RULE_KEY_COUNT
};

const struct hook_rule *hook_rules_find(const struct config *config, const char *hook,
                                        const char *model)
{
    for (const struct hook_rule *rule = config->rules; rule; rule = rule->next) {
        if (strcmp(rule->hook, hook) == 0 && patterns_match(&rule->match, model))
            return rule;
    }
    return NULL;
}

/* NULL when out of memory. */
static struct hook_rule *find_or_add(struct hook_rule **link, const char *name)
{
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (*link)
        return *link;
    struct hook_rule *rule = calloc(1, sizeof *rule);
    if (rule && (rule->name = strdup(name)))
        return *link = rule;
    free(rule);
    return NULL;
}

static enum status set_once(char **member, const char *key, const char *value, struct error *err)
{
    if (*member || !*value)
        return error_set(err, STATUS_INVALID_OPTION, "%s is %s", key,
                         *member ? "set twice" : "empty");
    *member = strdup(value);
    return *member ? STATUS_OK : error_no_memory(err);
}

/* A plan may be longer than a line, and so may one of its words. */
static enum status continue_plan(struct hook_rule *rule, const char *line, struct error *err)
{
    char *longer;
    if (asprintf(&longer, "%s%s", rule->plan ? rule->plan : "", line) < 0)
        return error_no_memory(err);
    free(rule->plan);
    rule->plan = longer;
    return STATUS_OK;
}

enum status hook_rules_set(struct hook_rule **rules, const char *name, const char *key,
                           const char *value, int line_number, struct error *err)
{
    struct names keys = {
        .kind = "key",
        .items = {"hook", "match", "publish_to", "publish_unverified", "samples_artifact"},
        .count = RULE_KEY_COUNT};
    option_names_add(&keys, PLACE_SETTINGS);
    size_t index;
    if (names_find(&keys, key, &index, err))
        return err->status;
    key = keys.items[index];
    struct hook_rule *rule = find_or_add(rules, name);
    if (!rule)
        return error_no_memory(err);
    switch (index) {
    case RULE_HOOK:
        rule->hook_line = line_number;
        return set_once(&rule->hook, key, value, err);
    case RULE_MATCH:
        return patterns_add(&rule->match, value, err);
    case RULE_PUBLISH_TO:
        return set_once(&rule->publish_to, key, value, err);
    case RULE_PUBLISH_UNVERIFIED:
        return switch_parse(key, value, &rule->publish_unverified, err);
    case RULE_SAMPLES_ARTIFACT:
        return set_once(&rule->samples_artifact, key, value, err);
    default:
        if (strcmp(key, "plan") == 0)
            return continue_plan(rule, value, err);
        rule->names_verify |= strcmp(key, "verify") == 0;
        return option_parser_add(&rule->given, key, value, strlen(value), err);
    }
}

static enum status promise_samples(struct hook_rule *rule, struct error *err)
{
    if (option_parser_value(&rule->given, "samples"))
        return error_set(err, STATUS_INVALID_OPTION,
                         "set either samples or samples_artifact, not both");
    return option_parser_add_file(&rule->given, option_index("samples"), err);
}

static enum status finish(struct hook_rule *rule, struct error *err)
{
    struct options options;
    if ((rule->samples_artifact && promise_samples(rule, err)) ||
        (rule->plan &&
         option_parser_add(&rule->given, "plan", rule->plan, strlen(rule->plan), err)) ||
        (!rule->names_verify &&
         option_parser_add(&rule->given, "verify", "true", strlen("true"), err)) ||
        option_parser_finish(&rule->given, &options, err))
        return err->status;
    if (options.external_data == EXTERNAL_DATA_KEEP)
        return error_set(err, STATUS_INVALID_OPTION,
                         "external_data = keep would publish a model without its weights");
    rule->verifies = options.verify;
    rule->options = options_to_json(&options);
    return rule->options ? STATUS_OK : error_no_memory(err);
}

enum status hook_rules_finish(struct hook_rule *rules, const char *path, struct error *err)
{
    for (struct hook_rule *rule = rules; rule; rule = rule->next) {
        if (finish(rule, err))
            return error_in_rule(err, path, rule);
    }
    return STATUS_OK;
}

enum status error_in_rule(struct error *err, const char *path, const struct hook_rule *rule)
{
    char place[80];
    snprintf(place, sizeof place, "[rule %.64s]", rule->name);
    error_at(err, place);
    return error_at(err, path);
}

void hook_rules_destroy(struct hook_rule *rules)
{
    while (rules) {
        struct hook_rule *rule = rules;
        rules = rule->next;
        free(rule->name);
        free(rule->hook);
        patterns_fini(&rule->match);
        free(rule->publish_to);
        free(rule->samples_artifact);
        free(rule->plan);
        json_decref(rule->options);
        option_parser_fini(&rule->given);
        free(rule);
    }
}
