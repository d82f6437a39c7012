/* The range of a weight's numbers. */
#ifndef OPTIMIZER_WEIGHTS_SPAN_H
#define OPTIMIZER_WEIGHTS_SPAN_H

#include "optimizer/weights/blob.h"

struct span {
    float least, greatest; /* Of zero and the finite numbers. */
    bool has_minus_infinity;
};

/* Reads a blob of float32 once, a tile at a time. The scratch arena is left as it was. */
struct span blob_span(struct arena *scratch, const struct blob *floats);

#endif
