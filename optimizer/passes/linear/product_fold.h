/* A product with a weight takes in the norm or the arithmetic after it. */
#ifndef OPTIMIZER_PASSES_LINEAR_PRODUCT_FOLD_H
#define OPTIMIZER_PASSES_LINEAR_PRODUCT_FOLD_H

#include "optimizer/rewrite/rule.h"

/* The pattern names the `product`, and may name the Add of its `bias` as `sum`. */
bool product_fold_guard(const struct match *m, struct reason *why);
struct value *product_fold_rewrite(struct builder *b, const struct match *m);

#endif
