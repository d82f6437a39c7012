/* A fusion is a pattern and a right side (see pattern.h), or C where those do not say enough. */
#ifndef OPTIMIZER_REWRITE_RULE_H
#define OPTIMIZER_REWRITE_RULE_H

#include "optimizer/rewrite/builder.h"
#include "optimizer/rewrite/pattern.h"
#include "optimizer/target/target.h"

#define MAX_MATCHED_NODES 48
#define POLYNOMIAL_TERMS 4

/* What a mean() covers. */
struct averaging {
    int rank;         /* Of what is averaged. */
    unsigned axes;    /* A bit for each of its axes; none if they are unknown. */
    bool keeps_axes;  /* The result has those axes at length 1, and the others in their places. */
    bool is_in_order; /* No Transpose has moved the result's elements. */
};

struct bounds {
    double low, high;
};

struct match {
    struct context *context;
    const struct names *names;
    struct node *root, *anchor;
    struct value *values[MAX_NAMES];
    double scalars[MAX_NAMES];
    double polynomial[POLYNOMIAL_TERMS]; /* Of its one poly() or multiple(), by ascending power. */
    struct averaging means[MAX_NAMES];   /* By the name of a mean(). */
    struct bounds bounds;                /* Of its one clamp(), else infinite. */
    int scalar_rank;                     /* The highest among the constants gathered. */
    const struct value
        *unsent; /* A scalar among them whose number is in a file that is not at hand. */
    size_t node_count;
    struct node *nodes[MAX_MATCHED_NODES];
    uint64_t shareable; /* Bit i: nodes[i] may have other readers. */
};

struct rule {
    const char *pattern;

    /*
     * The right side, in place of `rewrite`. The engine declines unless the target runs it in the
     * root's type and its first operand has the rank of every gathered constant.
     */
    const char *becomes;

    /* Also look through Casts between floats. A name then binds what precedes any widening ones. */
    bool through_casts;

    /* The root's further outputs may be in use; the rewrite replaces them itself. */
    bool keeps_outputs;

    /* It could take a node from a larger fusion, so it fires only once the others have settled. */
    bool waits;

    bool is_last_resort;

    /*
     * Only reads. It is asked about each way in which the pattern fits, until it agrees. The engine
     * then declines if a matched node's result is needed outside the match. It may be left out.
     */
    bool (*guard)(const struct match *m, struct reason *why);

    /* Whether the rewrite itself serves those who need this inner value. It may be left out. */
    bool (*gives)(const struct match *m, const struct value *inner);

    /* Returns what replaces the root's first output, or NULL to keep that. It cannot decline. */
    struct value *(*rewrite)(struct builder *b, const struct match *m);
};

/* A looser pattern whose guard only ever declines, to name a near miss that no rule fits. */
#define NEAR_MISS(text, explain)                                                                   \
    {                                                                                              \
        text, .guard = (explain)                                                                   \
    }

/* The loosest, which comes last and speaks only where its pass has said nothing of the anchor. */
#define LAST_RESORT(text, explain)                                                                 \
    {                                                                                              \
        text, .is_last_resort = true, .guard = (explain)                                           \
    }

/* Applies each rule of a list to the whole model in turn. A rule without a pattern ends the list.
 */
void rules_run(struct context *context, const struct rule *rules);

/* NULL, or 1 for a scalar, where the match has no such name. */
struct value *match_value(const struct match *m, const char *name);
struct node *match_node(const struct match *m, const char *name);
double match_scalar(const struct match *m, const char *name);

/* NULL where the match has no mean() of that name. */
const struct averaging *match_mean(const struct match *m, const char *name);

bool match_has_node(const struct match *m, const struct node *node);

/* Whether anything outside the match reads the value. */
bool match_is_needed_elsewhere(const struct match *m, const struct value *value);

/* The type of the root's result. */
enum dtype match_dtype(const struct match *m);

/* Declines if a gathered constant, such as one of shape [1,1,1], may raise the rank above x's. */
bool match_keeps_rank(const struct match *m, const struct value *x, struct reason *why);

/* Whether `found` is `wanted` after at most so many roundings to `dtype`. */
bool scalar_near(double found, double wanted, enum dtype dtype, int roundings);

#endif
