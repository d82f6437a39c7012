/* One part of a tensor that was split into a sequence is a Gather or a Slice of the tensor. */
#ifndef OPTIMIZER_PASSES_SIMPLIFY_SEQUENCE_PART_H
#define OPTIMIZER_PASSES_SIMPLIFY_SEQUENCE_PART_H

#include "optimizer/rewrite/rule.h"

#define SEQUENCE_PART_PATTERN "SequenceAt(parts=*SplitToSequence(x), index)"

bool sequence_part_guard(const struct match *m, struct reason *why);
struct value *sequence_part_rewrite(struct builder *b, const struct match *m);

#endif
