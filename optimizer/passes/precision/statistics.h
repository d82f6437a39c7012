/* The core's side of api/probes.h. The second run may only ask what the first has asked. */
#ifndef OPTIMIZER_PASSES_PRECISION_STATISTICS_H
#define OPTIMIZER_PASSES_PRECISION_STATISTICS_H

#include "optimizer/target/context.h"

struct question {
    struct probe probe;
    struct value **values;
};

/* It starts as all zeros. */
struct statistics {
    LIST(struct question) questions;
    uint64_t size_bytes;
    struct table answered; /* The probes of the request, by kind and key. */
};

static inline bool has_samples(const struct context *context)
{
    return context->request->probes || context->request->statistics;
}

/* The answer after its first number. It is empty without samples, while probing, and if unseen. */
struct blob statistics_ask(struct context *context, enum probe_kind kind,
                           struct value *const *values, size_t count, int64_t channels);

/* The same for the two kinds that are a range. False if there is no answer. */
bool statistics_range(struct context *context, enum probe_kind kind, struct value *value,
                      float *ends);

/* After the last question: gives the model its probes. */
void statistics_close(struct context *context);

/* Once the values have their names. */
struct probes statistics_probes(const struct statistics *statistics, struct arena *arena);

#endif
