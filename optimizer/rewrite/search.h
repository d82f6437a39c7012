/* Finds the ways in which a pattern fits a node, by backtracking. */
#ifndef OPTIMIZER_REWRITE_SEARCH_H
#define OPTIMIZER_REWRITE_SEARCH_H

#include "optimizer/rewrite/rule.h"

struct parsed_rule {
    const struct rule *rule;
    const struct pattern *pattern, *right; /* `right` is NULL where the rule has a function. */
    struct names names;
};

/*
 * `m` comes with its context, names and root. On success it holds a fit that the rule accepts and
 * whose inner values nobody else needs. Otherwise `why` and m->anchor tell of the first near miss.
 */
bool match_search(struct match *m, const struct parsed_rule *parsed, struct reason *why);

#endif
