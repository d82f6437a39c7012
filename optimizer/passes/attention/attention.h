/*
 * What analysis finds out about one attention block: softmax(scale * QK' + bias) V.
 *
 * Nothing here knows how an exporter spells it. Every field is either carried into the fused node
 * or is the reason for declining.
 */
#ifndef OPTIMIZER_PASSES_ATTENTION_ATTENTION_H
#define OPTIMIZER_PASSES_ATTENTION_ATTENTION_H

#include "optimizer/passes/attention/frames.h"
#include "optimizer/rewrite/operands.h"
#include "optimizer/rewrite/relayout.h"

#define MAX_CHAIN 14
#define MAX_MASK_STEPS 8
#define MAX_SCORE_ROUNDINGS 4
#define MAX_INNER_VALUES 48

/* A score this low gets no weight. It is -10000, the mildest fill in use, rounded to bfloat16. */
#define HIDING_SCORE (-9984.0)

/* A value on the way to or from a contraction, at which the fused node could take over. */
struct cut {
    struct value *value;
    struct shape shape, expansion; /* The value's, after any Expand that settles its dims. */
    struct view view; /* For an operand: it, as [batch..., length, size], over this value. */
    double scale;     /* The scalar factors between this value and the contraction. */
    int kept_cost;    /* Of the nodes that would stay only because the cut is here. */
};

/* From the contraction outwards. */
struct chain {
    int count;
    struct cut cuts[MAX_CHAIN];
};

/* For each axis of [batch..., length, size], the axis of the value that it is, or -1. */
struct alignment {
    struct value *value;
    int axes[MAX_RANK];
};

/* One thing that is done to the scores, with the scalar factors after it multiplied in. */
struct mask_step {
    enum {
        STEP_ADD,     /* scores + number * operand */
        STEP_FILL,    /* number where operand is `fills_on`, else scores */
        STEP_FLOOR,   /* max(scores, number) */
        STEP_PRODUCT, /* scores * operand, until read_selections() has made it a fill */
    } kind;
    bool fills_on;
    double number;
    struct value *operand;
    struct frame frame; /* The scores, in the shape against which the operand broadcasts. */
    enum dtype dtype;
    bool lowest_hides; /* A sum that is the type's lowest number counts as minus infinity. */
};

/* A QuantizeLinear and its DequantizeLinear on the way from the scoring to the Softmax. */
struct score_rounding {
    const struct node *dequantize;
    double scale;   /* The scalar factors after it. */
    bool is_masked; /* A masking step comes before it. */
};

struct attention {
    bool is_int8;   /* Given, not found: whether to look through Q/DQ pairs. */
    bool is_single; /* Given too: the caller promises a batch of 1. */
    /* And this: it stands for the kernel of a standard Attention. That takes no empty tensor, and
     * from release 1.28 on takes the lowest number in its mask for minus infinity. */
    bool was_fused;
    struct node *softmax, *scoring, *mixing;
    struct alignment query_input, key_input, value_input;
    struct frame product; /* The scoring's result. */
    struct frame scores;  /* That, or what the Softmax reads if a mask widens it. */
    struct frame narrow;  /* Has a value if the two differ in layout: the scores before any mask. */
    struct frame probabilities; /* As the mixing reads them. */
    int result_axes[MAX_RANK];  /* Each axis of its result, in [batch..., queries, size]. */

    struct shape score_frame, weight_frame; /* Of those two, with the batch of the result. */
    struct dim blocks;                      /* Batch times heads. */
    struct dim key_rows; /* The first axis of the keys and values, which may be 1 for all rows. */
    struct dim key_blocks;
    struct dim queries, keys;
    int64_t key_size, value_size;
    enum dtype dtype;
    double scale; /* Between the two contractions. The cuts have the rest. */
    double cap;   /* Unless it is 0, the scaled scores become cap * tanh(scores / cap). */

    size_t step_count;
    struct mask_step steps[MAX_MASK_STEPS]; /* In the order in which they apply. */
    bool is_guarded;                        /* NaN probabilities become 0. */
    struct mask_step clearing;              /* A mask on the probabilities, if it has an operand. */

    /* If it has an operand: the score of one more key, whose value is 0. */
    struct mask_step sink;

    size_t rounding_count;
    struct score_rounding roundings[MAX_SCORE_ROUNDINGS];

    size_t inner_count;
    struct value *inner[MAX_INNER_VALUES]; /* From the Softmax back, and then forwards. */
    size_t first_probability;
    size_t first_final;     /* From here on, the probabilities only change their type and dims. */
    size_t first_offset;    /* From here on, they have a tiny number added. 0 if they never do. */
    struct value *unmasked; /* The scores when they are scaled and capped, or NULL. */
    struct value *exposed;  /* An inner value that the fused node must give too, or NULL. */

    struct chain query, key, value, result;

    bool is_turned; /* Some frame between the contractions is not plain. */
    bool sink_comes_first;
    bool exposes_probabilities; /* And not the unmasked scores. */
};

bool is_contraction(const struct node *node);

/* Whether, through any nodes, a product of two activations lies shortly before, or any shortly
 * after. */
bool follows_contraction(const struct value *value);
bool precedes_contraction(const struct node *start);

/* Whether the node is half of a Q/DQ pair that this analysis looks through. */
bool attention_sees_through(const struct attention *a, const struct node *node);

/* False if there is no room. */
bool attention_add_inner(struct attention *a, struct value *value);

/* Each fills its part of the description, in this order, or declines. */
bool read_scores(struct attention *a, struct reason *why);
bool read_probabilities(struct attention *a, struct reason *why);
bool read_contractions(struct attention *a, struct reason *why);
bool read_selections(struct attention *a, struct reason *why);
bool read_chains(struct attention *a, struct reason *why);

/* Whether every element is proved to be the number, or too near it to change a weight. */
bool holds_only(const struct value *value, double number);

/* Whether `maximum` is that of x over the axis, which it keeps. */
bool is_maximum_over(const struct value *maximum, const struct value *x, int axis);

/*
 * Takes two dims for equal, for this block alone, if their names say so. That is for where the
 * fused node cannot allow for a 1 in either, and fails if they differ.
 */
bool attention_settle(const struct attention *a, struct dim x, struct dim y);

/* Whether the layout of the narrow scores leaves the scoring's first axis as it is. */
bool layout_keeps_rows(const struct attention *a);

bool decline_disagreement(struct reason *why);

/* The chain of a value that already is [batch..., length, size]. */
bool chain_trace_plain(struct value *value, struct chain *chain);

/* The one node that reads the value's elements, or NULL. */
struct node *only_data_reader(const struct value *value);

bool shape_uses_can_move(const struct value *value, const struct sizes *sizes);
void move_shape_uses(struct builder *b, struct sizes *sizes, struct value *value);

#endif
