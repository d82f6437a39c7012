/*
 * Publishes a result under a rule's publish_to, in PREFIX/HOOK/MODEL/REVISION/. As each revision of
 * each model has a folder to itself, jobs may end in any order.
 */
#ifndef SERVER_SOURCES_BUCKET_H
#define SERVER_SOURCES_BUCKET_H

#include "server/config/hook_rules.h"
#include "server/sources/origin.h"

bool bucket_has_scheme(const char *publish_to);

/* A source's check_publish_to. */
MUST_CHECK enum status bucket_check_publish_to(const char *publish_to, struct error *err);

/* For a hook that is on: refuses a rule of it whose results could not be published. */
MUST_CHECK enum status bucket_check_rules(const struct config *config, const char *hook,
                                          struct error *err);

/* Whether the object lies under the publish_to of any rule. */
bool bucket_is_ours(const struct config *config, const char *bucket, const char *key);

/* Adds what a job needs of its rule. Takes the origin, as with_member does. */
json_t *bucket_with_rule(json_t *origin, const struct hook_rule *rule);

/* Does nothing if the rule had no publish_to. `model` and `revision` must be plain names. */
MUST_CHECK enum status bucket_publish(struct origin_run *run, const char *model,
                                      const char *revision, struct error *err);

#endif
