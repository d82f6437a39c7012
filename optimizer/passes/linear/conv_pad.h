/* The rule of conv_fold that takes a Pad of zeros into the convolution after it. */
#ifndef OPTIMIZER_PASSES_LINEAR_CONV_PAD_H
#define OPTIMIZER_PASSES_LINEAR_CONV_PAD_H

#include "optimizer/rewrite/rule.h"

#define CONV_PAD_PATTERN "Conv|ConvTranspose(padded=*Pad(x))"

bool conv_pad_guard(const struct match *m, struct reason *why);
struct value *conv_pad_rewrite(struct builder *b, const struct match *m);

#endif
