/*
 * The [rule NAME] sections of the configuration: what a hook does with which model. Whoever reads
 * them must pass them to sources_check_rules, which knows the hooks, before any is used.
 */
#ifndef SERVER_CONFIG_HOOK_RULES_H
#define SERVER_CONFIG_HOOK_RULES_H

#include "server/config/config.h"
#include "server/config/patterns.h"
#include "server/options/parser.h"

struct hook_rule {
    char *name;
    char *hook;
    int hook_line; /* In the file. */
    struct patterns match;
    char *publish_to; /* NULL by default. Its form is up to the source. */
    bool publish_unverified;
    char *samples_artifact; /* NULL, or the file that each job fetches as its `samples`. */
    char *plan;             /* Its lines so far, joined. */
    bool names_verify, verifies;
    json_t *options; /* As a record has them. `verify` is on unless the rule turns it off. */
    struct option_parser given;
    struct hook_rule *next;
};

/* The first that fits, or NULL. */
const struct hook_rule *hook_rules_find(const struct config *config, const char *hook,
                                        const char *model);

/* Sets a key of the rule, and adds the rule if it is new. */
MUST_CHECK enum status hook_rules_set(struct hook_rule **rules, const char *name, const char *key,
                                      const char *value, int line_number, struct error *err);

/* Resolves their options, once the presets of the file at `path` are known. */
MUST_CHECK enum status hook_rules_finish(struct hook_rule *rules, const char *path,
                                         struct error *err);

/* Puts "PATH: [rule NAME]: " before the message. */
enum status error_in_rule(struct error *err, const char *path, const struct hook_rule *rule);

void hook_rules_destroy(struct hook_rule *rules);

#endif
