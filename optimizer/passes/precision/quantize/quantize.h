/*
 * The four passes that quantize share one plan, since neighbours in different precisions may share
 * an input and its smoothing. It lists the sites, groups their weights, smooths each group, reads
 * the weights once for their peaks, and then lets each pass rewrite its own sites.
 */
#ifndef OPTIMIZER_PASSES_PRECISION_QUANTIZE_QUANTIZE_H
#define OPTIMIZER_PASSES_PRECISION_QUANTIZE_QUANTIZE_H

#include "optimizer/passes/precision/keep.h"
#include "optimizer/rewrite/builder.h"
#include "optimizer/target/target.h"
#include "optimizer/weights/matrix.h"

/*
 * With fewer numbers, rounding a product's tokens costs more than it saves. The other precisions
 * add fewer nodes, and still gain size from a quarter of that.
 */
#define LEAST_NUMBERS 8192
#define LEAST_SIDE 32

/* Each has a pass. Where several are selected, a product takes the first. */
enum precision { PRECISION_INT4_BLOCKS, PRECISION_INT8_BLOCKS, PRECISION_INT8, PRECISION_STATIC };
#define PRECISION_COUNT 4

/* Inputs that meet the same weights, and weights that meet the same inputs. They smooth alike. */
struct group {
    struct group *merged; /* Into which, if it was. */
    LIST(struct value *) inputs;
    uint64_t channels;
    bool is_rough; /* Some site does not take its input's last axis as it is. */
    bool has_int4, has_one_grid, has_dynamic, is_wanted, is_planned;
    const float *factors;    /* Inputs are divided by them, and weights multiplied. Or NULL. */
    const float *importance; /* Of each channel, once smoothed. */
    const float *least, *greatest; /* Of each channel in the samples, before smoothing. Or NULL. */
    struct blob carry;
};

struct codes {
    struct value *values, *scales;
};

/* A constant, as a matrix with one direction. */
struct weight {
    struct value *source;
    struct survey survey;
    struct group *group;
    float *output_factors; /* The smoothing of a later product's input. NULL for none. */
    size_t site_count;
    bool is_table, is_surveyed;
    bool has_byte_blocks;
    bool has_wide_product; /* One that computes in float32, however the weight is stored. */
    struct codes bytes, table, blocks[2]; /* Its forms, once made. The table is by output. */
    float scale_factor;                   /* That the scales of `bytes` have. */
};

/* y = alpha * x @ weight + beta * bias, between layouts. */
struct product {
    struct value *input, *weight, *bias;
    float alpha, beta;
    bool swaps_input, swaps_result; /* Their last two axes. */
    int summed_axes, new_axes;      /* The last of the input, and of the result. */
    bool is_by_output;              /* The weight's first axes are the new ones. */
};

enum site_kind {
    SITE_PRODUCT,
    SITE_CONVOLUTION,
    SITE_LOOKUP,
    SITE_JOINT, /* It has no weight, and spares two convolutions a way through float. */
};

struct site {
    struct node *node;
    enum site_kind kind;
    enum precision owner, precision; /* Whose pass counts it, and what it gets. */
    struct product product;
    struct weight *weight;
    struct value *result;        /* Of a convolution or a joint, or of the Relu behind it. */
    const struct reason *why;    /* If it stays in float. */
    const struct reason *spared; /* The `why` that a plan will give it. */
    bool has_one_scale;          /* For all tokens, in PRECISION_INT8. */
};

struct planned_site {
    struct site *site;
    struct site_report report;
};

/* 256 steps for a value. */
struct grid {
    float step;
    uint8_t zero;
};

struct value_notes {
    struct site *maker;
    struct group *group;
    bool was_tried, is_smoothed; /* What makes it has taken on the group's factors. */
    const struct grid *grid;
    bool was_asked, is_in_region, leads_to_site;
};

struct quantizer {
    struct context *context; /* Of the pass that is running. */
    struct arena *arena;
    struct keep keep;
    LIST(struct site *) sites; /* Those of a graph are in its order. */
    LIST(struct planned_site) planned;
    struct table weights;
    struct value_notes *values; /* By id, for the values that were there before. */
    struct table entries;       /* What sites made of their inputs. */
    bool is_measured, has_rewritten;
};

static inline struct value_notes *notes_of(const struct quantizer *q, const struct value *value)
{
    return &q->values[value->id];
}

static inline bool is_plain(const struct product *p)
{
    return !p->swaps_input && p->summed_axes == 1;
}

static inline bool follows_plan(const struct context *context)
{
    return context->options->plan.precisions_at;
}

static inline bool is_active(const struct site *site, enum site_kind kind)
{
    return site && site->kind == kind && !site->why && !site->node->dead;
}

/* choice.c */

/* Whether this job has the precision's pass. */
bool is_selected(const struct context *context, enum precision precision);
size_t pass_of(enum precision precision);

/* The selected pass that takes such sites, or else says why not. */
enum precision owner_of(const struct context *context, enum site_kind kind);

/* Sets the precision, once all sites are listed. Declines if the target or the opset lacks it. */
bool choose_precision(const struct quantizer *q, struct site *site, struct reason *why);

/* Whether the site could have that precision as it is, were its pass selected. */
bool can_take(const struct context *context, const struct site *site, enum precision precision,
              struct reason *why);

bool check_gain(enum precision precision, uint64_t inputs, uint64_t outputs, struct reason *why);
bool suffers_most(const struct site *site);

/* planned.c: the first stands in for choose_precision, and the second follows the last question. */
void planned_assign(struct quantizer *q);
void planned_spare(struct quantizer *q);

/* product.c */

/* Declines unless one operand is a constant matrix. */
bool product_read(const struct node *node, struct product *p, struct reason *why);

bool decline_weightless(const struct node *node, struct reason *why);

/* The constant that the value shows, through Casts and Transposes, which flip `is_transposed`. */
struct value *constant_behind(struct value *value, bool *is_transposed);

/* The input as rows of the weight's inputs in float32, and the result from such rows. */
struct value *product_enter(struct builder *b, const struct product *p, enum dtype dtype);
struct value *product_leave(struct builder *b, const struct site *site, struct value *rows);

/* opening.c: an ms.Attention becomes three products and an attention, if its mask allows. */
void open_attention(struct context *context, struct node *node);

/* sites.c */
void sites_list(struct quantizer *q);
void site_decline(const struct quantizer *q, struct site *site, const struct reason *why);

/* Reads the weights, and declines the sites whose numbers do not suit. */
void sites_measure(struct quantizer *q);

/* smoothing.c */
void smoothing_plan(struct quantizer *q);
struct group *group_of(const struct weight *weight);

/* The site's input in `dtype`, smoothed. */
struct value *smoothed_input(struct quantizer *q, struct builder *b, const struct site *site,
                             enum dtype dtype);

/* absorb.c: divides each input by its group's factors, where constants ahead can take that on. */
void absorb_smoothing(struct quantizer *q);

/* parts.c */

/* Constants of float32 numbers, which must outlive the job, in float32 or float16. */
struct value *build_floats(struct builder *b, struct graph *home, enum dtype dtype,
                           struct blob floats, const int64_t *dims, size_t rank);
struct value *build_vector(struct builder *b, enum dtype dtype, const float *numbers,
                           uint64_t count);

/* Each of `count` numbers is 1 / factors[i], or 1 without factors. */
float *inverses_of(struct arena *arena, const float *factors, uint64_t count);

/* What one step of each output's int8 is worth, times `factor`. */
struct blob byte_scales(struct arena *arena, const struct weight *weight, float factor);

/* The weight as int8: as `m` has it; as [outputs, inputs]; as [inputs, outputs] with its scales. */
struct value *build_byte_tensor(struct builder *b, const struct weight *weight, struct matrix m,
                                const int64_t *dims, size_t rank);
struct value *build_byte_table(struct builder *b, struct weight *weight);
struct codes build_byte_matrix(struct builder *b, struct weight *weight, float factor);

enum entry_kind {
    ENTRY_SMOOTHED,
    ENTRY_HALVES,
    ENTRY_CODES,
    ENTRY_TENSOR_CODES,
    ENTRY_SIZES,
    ENTRY_ROUNDED,
    ENTRY_ROUNDED_ROWS
};

/* Where the builder's graph keeps what was made of `x`. It holds NULL until that is set. */
struct value **entry_of(struct quantizer *q, const struct builder *b, const struct value *x,
                        enum entry_kind kind);

static inline bool is_made(const struct value *value)
{
    return value && !value->dead;
}

/* The forms. Each gives a product's result as rows, or a lookup's, in some float type. */
struct value *build_dynamic_product(struct quantizer *q, struct builder *b, struct site *site);
struct value *build_block_product(struct quantizer *q, struct builder *b, struct site *site);
struct value *build_static_product(struct quantizer *q, struct builder *b, struct site *site);
struct value *build_lookup(struct quantizer *q, struct builder *b, struct site *site);

/* The rows of a table from its 8-bit blocks, or NULL where those do not serve. */
struct value *build_block_lookup(struct quantizer *q, struct builder *b, struct site *site);

/* region.c: the convolutions, and the joints between them. */
void region_plan(struct quantizer *q);
void region_make_room_for_biases(struct quantizer *q);
void region_rewrite(struct quantizer *q, struct builder *b, struct site *site);

/* static.c */
bool decline_unseen(struct reason *why, const struct value *value);
struct grid grid_between(float least, float greatest);
struct value *build_rounded(struct builder *b, struct value *x, struct grid grid);
struct value *build_dequantized_weight(struct builder *b, struct codes codes, int64_t axis);

#endif
