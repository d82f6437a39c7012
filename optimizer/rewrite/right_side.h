/* Checks and builds the right side of a rule, which pattern.h describes. */
#ifndef OPTIMIZER_REWRITE_RIGHT_SIDE_H
#define OPTIMIZER_REWRITE_RIGHT_SIDE_H

#include "optimizer/rewrite/rule.h"

/* Declines unless the target runs each of its operators in the type of the match. */
bool right_side_runs(const struct pattern *right, const struct match *m, struct reason *why);

/* Declines if it may lose a rank that a constant gave, or an attribute cannot hold its number. */
bool right_side_fits(const struct pattern *right, const struct match *m, struct reason *why);

/* `spelled` is how many of the root's inputs the pattern has. */
struct value *right_side_build(struct builder *b, const struct pattern *right,
                               const struct match *m, size_t spelled);

#endif
