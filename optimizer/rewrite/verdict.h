/* Judges one way in which a pattern fits. */
#ifndef OPTIMIZER_REWRITE_VERDICT_H
#define OPTIMIZER_REWRITE_VERDICT_H

#include "optimizer/rewrite/search.h"

/* Whether the rule and the target agree, and nobody else needs the inner values. */
bool match_is_accepted(const struct match *m, const struct parsed_rule *parsed, struct reason *why);

#endif
