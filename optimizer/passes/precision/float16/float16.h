/* The float16 pass: find what must stay wide, place the border with the fewest Casts, convert. */
#ifndef OPTIMIZER_PASSES_PRECISION_FLOAT16_FLOAT16_H
#define OPTIMIZER_PASSES_PRECISION_FLOAT16_FLOAT16_H

#include "optimizer/rewrite/builder.h"
#include "optimizer/target/target.h"
#include "optimizer/weights/formats.h"
#include "optimizer/weights/span.h"

/* The lowest that a mask's fill gets. Three of them add up to a finite float16. */
#define DEEPEST_FILL (-16384.0F)

enum width {
    WIDTH_NONE, /* It has nothing to convert, or it takes either type as it comes. */
    WIDTH_FREE, /* Whichever saves Casts. */
    WIDTH_HALF,
    WIDTH_WIDE,
};

/* Why float16 might spoil a value, from the mildest on. */
enum hazard {
    HAZARD_NONE,
    HAZARD_COUNT,     /* A position or a length. Whole numbers are exact only up to 2048. */
    HAZARD_STATISTIC, /* A square, an exponential or an epsilon, on its way to a quotient. */
    HAZARD_FILL,      /* A mask that has not met the scores yet. */
    HAZARD_HUGE,      /* It comes from a constant that is out of range. */
};

struct value_plan {
    bool is_exact;      /* It becomes an angle or an index. */
    bool feeds_scores;  /* Some use leads to a softmax, past no contraction. */
    bool shows_depth;   /* Some use can tell one very low number from another. */
    bool is_contracted; /* It comes from a contraction, so it is no mere mask. */
    bool is_scanned;    /* It is a constant, and `span` is set. */
    bool was_halved;    /* Its producer now makes `half`. */
    bool may_overflow;  /* No sample saw it, and it is a step away from one that overflows. */
    bool is_half_port;  /* An input or output of the model that becomes float16. */
    bool is_half_input; /* It was such an input, and is now its Cast. */
    enum hazard hazard;
    unsigned terms; /* How many addends it has, if it is part of the scores. */
    struct span span;
    struct value *half, *floored; /* Its float16 forms, once made. */
};

struct step {
    struct node *node;
    enum width width;
    bool is_contraction;
};

struct halver {
    struct context *context;
    LIST(struct step) steps;   /* Every node, each after those of its subgraphs. */
    struct value_plan *values; /* By id, for the values that were there before. */
    uint32_t value_count;
    float floor; /* Of this model's mask fills. */
};

static inline bool is_wide(const struct value *value)
{
    return value && value->dtype == DTYPE_F32;
}

static inline struct value_plan *plan_of(const struct halver *h, const struct value *value)
{
    return &h->values[value->id];
}

/* operators.c */

/* Whether the input or output has the type that the node computes in. */
bool input_follows(const struct node *node, size_t index);
bool output_follows(const struct node *node, size_t index);

/* Fills in the types that the operator's schema implies, where inference had none. */
void complete_types(const struct node *node);

/* The form that the node has in float16, if some release gets that wrong. Else FORM_COUNT. */
enum form half_form_of(const struct node *node);

/* Whether it computes in float32 and could in float16. Declines where the user may want to know. */
bool can_halve(const struct context *context, const struct node *node, struct reason *why);

bool takes_either_width(const struct node *node);
bool form_contracts(const struct node *node);
bool form_only_moves(const struct node *node);

/* A ConstantOfShape's value, if it gives one. */
struct tensor *form_fill(const struct node *node);

/* demands.c */

/* Works back from the readers to what they ask of each value, and sets the floor. */
void find_demands(struct halver *h);

/* Whether raising the value, or just this input, to the floor changes no softmax. */
bool value_takes_floor(const struct halver *h, const struct value *value);
bool input_takes_floor(const struct halver *h, const struct node *node, size_t index);

/* overflows.c */

/* Notes which values come near float16's limit on the samples. */
void ask_for_ranges(struct context *context);

/* What quantizing has put between such a value and its product is taken to be as large. */
void spread_overflows(const struct halver *h);

bool value_overflows(const struct halver *h, const struct value *value);

/* Whether the node reads or makes such a value. It declines if it makes one. */
bool meets_overflow(const struct halver *h, const struct node *node, struct reason *why);

/* hazards.c: gives each step its width, or leaves it free. */
void find_hazards(struct halver *h);

/* ports.c: picks the inputs and outputs that float16_io changes. */
void choose_ports(struct halver *h);

/* border.c: makes each free step half or wide. */
void place_border(struct halver *h);

/* convert.c */
void convert_steps(struct halver *h);

#endif
