/* How one attention block becomes a fused node on this job's target. */
#ifndef OPTIMIZER_PASSES_ATTENTION_PLAN_H
#define OPTIMIZER_PASSES_ATTENTION_PLAN_H

#include "optimizer/passes/attention/attention.h"
#include "optimizer/target/target.h"

enum { QUERY, KEY, VALUE, OPERAND_COUNT };

/* Added to a float32 score, this leaves nothing of it. CUDA's kernels take nothing lower. */
#define ABSORBING_SCORE (-1e30)

/* Scores below 1e10 vanish when added to this. */
#define MILDEST_ABSORBING (-1e18)

/* A sum that is rounded by this much has lost the score in it anyway. */
#define COARSE_ROUNDING 8

/* What is proved about the bias. A key is hidden if its bias is HIDING_SCORE or lower. */
struct mask_facts {
    double lowest;
    bool hides_future; /* Query i sees no key after i + keys - queries. */
    enum {
        REST_OTHER,
        REST_PADDING, /* Apart from that it hides the keys that are 0 in an input, and is 0
                         elsewhere. */
        REST_ZERO,
    } rest;
    bool is_right_padded;
    struct dim columns; /* Of that mask, which is promised to have one for each key. */
    bool is_nearly;     /* What `rest` takes for 0 is only too small to matter. */

    /* Where a query may see no key, how the keys are hidden decides its result. */
    bool sees_a_key;
    bool future_stays_hidden; /* Even then. */
    double padding;           /* What to add to a padded key's score, to the same effect. */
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
    struct dim key_batch; /* Where it is not the batch, it is 1 or the batch. */
    int64_t heads;
    int64_t group; /* Query heads for each key head. */
    enum key_form form;
    struct route operands[OPERAND_COUNT], result;
    int cost;

    bool is_causal;
    enum { MASK_NONE, MASK_BIAS, MASK_KEYS, MASK_LENGTHS } masking;

    /* How the fused node is spared the empty tensors that its kernel cannot take. */
    enum {
        EMPTY_PASSES,
        EMPTY_RESHAPED, /* No rows become one row with no tokens. */
        EMPTY_PADDED,   /* Each empty axis gets one entry of zeros. */
    } empty;
    bool clears_result; /* With no keys, the kernel leaves its result unwritten. */

    /* For OP_MS_ATTENTION, which takes the projections' input in place of the operands. */
    struct projection projections[OPERAND_COUNT];
    struct shape input_shape, input_expansion; /* The first is set only where it is expanded. */
    struct relayout input;
};

#define MAX_CANDIDATES 8

struct candidates {
    size_t count;
    int64_t items[MAX_CANDIDATES];
};

/* The site lives in the scratch arena. Analysis may leave the dims in a scope of its own. */
struct site *site_create(struct context *context, struct node *softmax);
bool site_analyze(struct site *site, struct reason *why);

/* Replaces a standard Attention if a plan for it is faster. It leaves the dims likewise. */
void standard_lower(struct context *context, struct node *node);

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

bool site_assumes(const struct site *site, enum assumption assumption);

/* Finds the inner value to expose, if any, or declines those that are needed elsewhere. */
bool read_outputs(struct site *site, struct reason *why);

/* Fills site->mask, or declines a mask that no bias can stand for. */
bool mask_analyze(struct site *site, struct reason *why);

/* Offers the total length to site->sizes if it finds a cache, so it must be the first to offer. */
void cache_find(struct site *site);

bool plan_choose(const struct site *site, struct plan *plan, struct reason *why);

/* Whether the standard operator would have these forms. */
bool plan_has_empty_past(const struct site *site, const struct plan *plan);
bool plan_has_half_groups(const struct site *site, const struct plan *plan);
/* Whether it replaces a standard Attention whose result depends on the release. */
bool plan_settles_blind_queries(const struct site *site, const struct plan *plan);

bool plan_has_masked_cap(const struct site *site, const struct plan *plan);

/* An operator that has no sinks gets one more key, of zeros, whose bias is the sink. */
bool plan_adds_key(const struct site *site, const struct plan *plan);
struct dim plan_keys(const struct site *site, const struct plan *plan);

bool plan_can_expose(const struct site *site, const struct plan *plan);
int64_t plan_output_mode(const struct site *site, const struct plan *plan);

/* From the standard operator's fourth output to the exposed value. */
struct value *build_exposed(struct builder *b, struct site *site, const struct plan *plan,
                            struct value *x, struct value *result_gate);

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

/* What plan_routes() is to the other operators, for Attention with packed weights. */
bool plan_packing(const struct site *site, struct plan *plan);
struct value *build_packed_input(struct builder *b, struct site *site, const struct plan *plan,
                                 struct value *x);
struct value *build_packed_weight(struct builder *b, const struct plan *plan);
struct value *build_packed_bias(struct builder *b, const struct plan *plan);

/* Sets the plan's masking and whether it is causal. False if that cannot be built. */
bool plan_masking(const struct site *site, struct plan *plan);

bool masking_can_build(const struct site *site, const struct plan *plan);

/* Sets how the plan deals with empty tensors, or returns false. It may change the masking. */
bool plan_emptiness(const struct site *site, struct plan *plan);

/* Whether it counts on a MultiHeadAttention that takes empty tensors. */
bool plan_needs_empty_form(const struct site *site, const struct plan *plan);

/* Whether the rows of the batch that share their keys become one row. */
bool plan_joins_rows(const struct plan *plan);

/* Of an operand or a result, whose heads are split if it has rank 4. */
int length_axis(const struct value *x);

/* From the block's dims to the fused node's. */
struct value *fit_query(struct builder *b, struct site *site, const struct plan *plan,
                        struct value *x);
struct value *fit_key(struct builder *b, struct site *site, const struct plan *plan,
                      struct value *x);
struct value *fit_mask(struct builder *b, struct site *site, const struct plan *plan,
                       struct value *mask, const struct shape *fitted);

/* And back, to `shape`. */
struct value *unfit(struct builder *b, struct site *site, const struct plan *plan, struct value *x,
                    const struct shape *shape);

/* The masking steps applied to zeros, as [batch, heads, queries, keys] with 1 where it repeats. */
struct masks {
    struct value *bias;
    struct value *query_gate;  /* 0 for a query whose scores the steps replace; or NULL. */
    struct value *result_gate; /* 0 or NaN for one that has only minus infinity; or NULL. */
};

/* Gives the shape that they build. */
bool steps_can_build(const struct site *site, const struct plan *plan, struct shape *shape);

/* With `fills` false, a mild fill gives minus infinity, and a mild floor does nothing. */
struct value *steps_build(struct builder *b, struct site *site, const struct plan *plan,
                          bool fills);

/* The sinks are built like a step. */
bool sink_is_by_head(const struct site *site, const struct plan *plan);
struct value *sink_build(struct builder *b, struct site *site, const struct plan *plan);

/* Whether it replaces scores by a number so mild that adding that would not do the same. */
bool step_is_mild(const struct attention *a, const struct mask_step *step);
bool steps_have_mild_fill(const struct attention *a);

/* Whether all steps are fills with one number. */
bool steps_only_fill(const struct attention *a);

/* The widest type that any of them had. */
enum dtype steps_type(const struct attention *a);

/* Equal for two blocks' steps exactly when they build the same. It has no padding. */
struct step_key {
    int64_t kind, operand;
    uint64_t order;
    double number;
    struct dim frame[MAX_RANK];
};

/* Fills zeroed keys, and returns their size. */
size_t steps_make_key(const struct attention *a, const struct plan *plan, struct step_key *keys);

bool plan_gates_queries(const struct site *site, const struct plan *plan);
bool plan_gates_result(const struct site *site, const struct plan *plan);

/* Blocks with the same masks share these. */
struct masks masks_build(struct builder *b, struct site *site, const struct plan *plan);

/* Multiplies queries or a result, in the fused node's layout, by a gate if there is one. */
struct value *gate_apply(struct builder *b, struct value *x, struct value *gate);

/* What the fused node takes, for dims [batch, heads, queries, keys]: a bias, a key mask or lengths.
 */
struct value *masking_build(struct builder *b, struct site *site, const struct plan *plan,
                            struct value *bias, const struct shape *fitted);

/* What a key mask adds to the scores of the keys that it hides. */
double key_mask_filter(const struct site *site);

/* Notes on the fused node which forms its masking has. */
void masking_note(const struct site *site, const struct plan *plan, struct node *node,
                  const struct value *bias, const struct shape *fitted);

/* Puts `result`, which has the fused node's layout brought to the plan's cut, in the block's place.
 */
void plan_commit(struct builder *b, struct site *site, const struct plan *plan,
                 struct value *result);

void plan_carry_out(struct site *site, const struct plan *plan);

#endif
