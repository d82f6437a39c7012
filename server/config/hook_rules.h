/* The [rule NAME] sections of the configuration: what a hook does with which model. */
#ifndef SERVER_CONFIG_HOOK_RULES_H
#define SERVER_CONFIG_HOOK_RULES_H

#include "server/config/config.h"
#include "server/options/parser.h"

struct hook_rule {
    char *name;
    char *hook;
    char *match; /* A shell pattern, in which * also spans slashes. */
    /* NULL by default. For MLflow a registered model, with {name}; else s3://BUCKET/PREFIX. */
    char *publish_to;
    bool publish_unverified;
    bool names_verify;
    json_t *options; /* As a record has them. `verify` is on unless the rule turns it off. */
    struct option_parser given;
    struct hook_rule *next;
};

/* The first that fits, or NULL. */
const struct hook_rule *hook_rules_find(const struct config *config, const char *hook,
                                        const char *model);

/* Sets a key of the rule, and adds the rule if it is new. */
MUST_CHECK enum status hook_rules_set(struct hook_rule **rules, const char *name, const char *key,
                                      const char *value, struct error *err);

/* Checks them and resolves their options, once the presets are known. */
MUST_CHECK enum status hook_rules_finish(struct hook_rule *rules, struct error *err);

void hook_rules_destroy(struct hook_rule *rules);

#endif
