/* The cases by which a mask is proved: where a key lies, and what a step does to its bias. */
#ifndef OPTIMIZER_PASSES_ATTENTION_CASES_H
#define OPTIMIZER_PASSES_ATTENTION_CASES_H

#include "optimizer/passes/attention/attention.h"
#include "optimizer/shape/element.h"

/* The query is the key's own, moved by `distance`, so what does not depend on that is the key's. */
struct position {
    struct dim batch, query, key, distance;
};

/* The past, which has the query's own key, and the future are all there is. */
struct positions {
    struct position any, own, past, future;
};

struct positions positions_of(const struct attention *a);

/* It supposes that an input mask says `supposed` about the key. */
struct element_probe probe_at(const struct attention *a, const struct position *at,
                              struct element supposed);

struct element step_apply(const struct mask_step *step, struct element bias,
                          struct element operand);

struct element any_element_of(const struct value *value);

bool is_hiding(struct element bias);

/* Whether it changes no weight by as much as float32 rounds it. */
bool is_negligible(struct element bias);

#endif
