/*
 * A plan names one candidate of a search: its passes, the form of its attentions, and a precision
 * for each site. A site is a product, convolution or lookup that has a weight to quantize.
 */
#ifndef OPTIMIZER_API_PLAN_H
#define OPTIMIZER_API_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PLAN_BYTES 16384

/* X(letter, name) */
#define PRECISION_LETTERS(X)                                                                       \
    X('f', "float")                                                                                \
    X('t', "int8")                                                                                 \
    X('w', "int8_per_tensor")                                                                      \
    X('b', "int8_weights")                                                                         \
    X('n', "int4_weights")                                                                         \
    X('s', "int8_static")
#define PRECISION_LETTER_COUNT 6

/* NULL if the letter is none of those. */
const char *precision_name(char letter);

struct tuning_plan {
    char text[PLAN_BYTES]; /* As server/options/plan.c spells it. Empty for no plan. */
    /*
     * Where the precisions start in the text, or 0. They are runs such as t36 and f, in the order
     * of the sites. A last run with the count 0 takes all that are left.
     */
    size_t precisions_at;
    bool is_multi_head; /* No attention is packed with its projections, or GroupQueryAttention. */
    bool is_calibrated; /* It was made with samples. */
};

/* What a report tells of a site, if the plan has precisions. */
struct site_report {
    const char *node, *weight; /* The weight's name may be NULL. */
    const char *kind;          /* "product", "convolution" or "lookup" */
    uint64_t inputs, outputs;  /* Of its weight. 0 if quantize_keep names it. */
    uint32_t input;            /* Sites that read one value have the same number. */
    uint32_t source;           /* And so have those that share a weight. */
    char precision;            /* The letter that it got. */
    char choices[PRECISION_LETTER_COUNT + 1];
    bool suffers_most;         /* So int4_weights by itself gives it 8 bits. */
    const char *const *values; /* The first output of each node that does its work. */
    size_t value_count;
};

#endif
