/* How one attention block becomes a fused node on this job's target. */
#ifndef OPTIMIZER_PASSES_ATTENTION_PLAN_H
#define OPTIMIZER_PASSES_ATTENTION_PLAN_H

#include "optimizer/passes/attention/attention.h"

enum { QUERY, KEY, VALUE, OPERAND_COUNT };

/* What is proved about the bias. A key is hidden if its bias is HIDING_SCORE or lower. */
struct mask_facts {
    bool is_finite;
    bool hides_future; /* Query i sees no key after i + keys - queries. */
    enum {
        REST_OTHER,
        REST_PADDING, /* Apart from that it hides the keys that are 0 in an input, and is 0
                         elsewhere. */
        REST_ZERO,
    } rest;
};

/* Keys and values that are each Concat(past, fresh), which the fused node can do itself. */
struct cache {
    bool exists;
    struct dim fresh_length;
    struct value *past[OPERAND_COUNT];
    const struct cut *present[OPERAND_COUNT];
    struct chain fresh[OPERAND_COUNT];
};

/* Everything that planning works from. It lives in the scratch arena. */
struct site {
    struct context *context;
    struct attention a;
    struct mask_facts mask;
    struct cache cache;
    struct sizes sizes;
};

/* The way from a cut to the fused node, or from the fused node to a cut. */
struct route {
    const struct cut *cut;
    struct shape base; /* What the relayout starts from. */
    struct relayout relayout;
    int cost;
};

enum key_form {
    KEYS_MERGED, /* [batch, length, heads * size] */
    KEYS_SPLIT,  /* [batch, heads, length, size] */
    KEYS_CACHED, /* The past split, the fresh ones merged. */
};

/* Some columns of a constant weight and of its bias, which give one operand. */
struct projection {
    struct value *input, *weight, *bias;
    bool is_transposed; /* The weight is stored as [columns, width]. */
    int64_t width, columns, first, head_stride, head_size;
};

struct plan {
    enum op op;
    struct dim batch;
    int64_t heads;
    int64_t group; /* Query heads for each key head. */
    enum key_form form;
    struct route operands[OPERAND_COUNT], result;
    int cost;

    bool is_causal;
    enum { MASK_NONE, MASK_BIAS, MASK_KEYS } masking;

    /* For OP_MS_ATTENTION, which takes the projections' input in place of the operands. */
    struct projection projections[OPERAND_COUNT];
    struct relayout input;
};

#define MAX_CANDIDATES 8

struct candidates {
    size_t count;
    int64_t items[MAX_CANDIDATES];
};

/* Calls `fuse` on each block. If that returns false with a reason, the reason is reported. */
void attention_visit(struct context *context, bool is_int8,
                     bool (*fuse)(struct site *site, struct reason *why));

/* The numbers of heads that are worth trying. */
struct candidates head_counts(const struct attention *a);

const struct chain *attention_chain(const struct attention *a, int operand);

/* MultiHeadAttention has no groups, so each group's heads become further queries of one head. */
int64_t plan_folds(const struct plan *plan);

/* [batch, heads, length, size] */
struct shape plan_shape(const struct plan *plan, struct dim length, struct dim size);

struct mask_facts mask_analyze(const struct context *context, const struct attention *a);

/* Offers the total length to site->sizes if it finds a cache, so it must be the first to offer. */
void cache_find(struct site *site);

bool plan_choose(const struct site *site, struct plan *plan, struct reason *why);

double plan_scale(const struct site *site, const struct plan *plan);

/* Needs the plan's op, batch, heads, group and form, and finds its routes and cost. */
bool plan_routes(const struct site *site, struct plan *plan);

/* The route to the best of the result's cuts from `first` up to, not including, `end`. */
bool plan_result(const struct site *site, struct plan *plan, int first, int end);

/* Reads `result` as input @ weight + bias. It fills those three and is_transposed. */
bool projection_read(const struct value *result, struct projection *p);

/* Given the projections' weights, finds their columns and the plan's input, which they share. */
bool plan_projections(const struct site *site, struct plan *plan);

/* The projection's part of each of `rows` rows, whose columns have `column_size` bytes. */
struct blob projection_cut(struct arena *arena, struct blob matrix, int64_t rows, int64_t heads,
                           const struct projection *p, uint64_t column_size);

/* Turns a plan for MultiHeadAttention into one for Attention with packed weights, if it can. */
void plan_packing(const struct site *site, struct plan *plan);
struct value *build_packed_weight(struct builder *b, const struct plan *plan);
struct value *build_packed_bias(struct builder *b, const struct plan *plan);

bool bias_can_build(const struct site *site, const struct plan *plan);

/* The bias or the key mask, as the plan says. Blocks with the same one share it. */
struct value *bias_build(struct builder *b, struct site *site, const struct plan *plan);

/* Puts `result`, which has the fused node's layout brought to the plan's cut, in the block's place.
 */
void plan_commit(struct builder *b, struct site *site, const struct plan *plan,
                 struct value *result);

void plan_carry_out(struct site *site, const struct plan *plan);

#endif
