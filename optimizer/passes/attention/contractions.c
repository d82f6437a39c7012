/* Reads MatMul, Gemm and Einsum alike: which input is which, and what each of its axes is. */
#include <math.h>
#include <string.h>

#include "optimizer/passes/attention/attention.h"

bool is_contraction(const struct node *node)
{
    return op_has(node->op, TRAIT_PRODUCT) && (node->op != OP_EINSUM || node->input_count == 2);
}

/* A matrix product is the Einsum "...mk,...kn->...mn". */
static bool spell_product(const struct node *node, struct subscripts *out)
{
    static const char batch[] = "ABCDEFGHIJKL";
    static const char *const plain[] = {"mk", "kn", "mn"};
    static const char *const swapped[] = {"km", "nk"};
    const bool swaps[] = {node_int(node, "transA", 0), node_int(node, "transB", 0), false};
    for (size_t i = 0; i < 3; i++) {
        int rank = (i < 2 ? node_input(node, i) : node->outputs[0])->rank;
        char *text = i < 2 ? out->inputs[i] : out->output;
        if (rank < 2)
            return false;
        memcpy(text, batch + MAX_RANK - (rank - 2), (size_t)(rank - 2));
        memcpy(text + rank - 2, i < 2 && swaps[i] ? swapped[i] : plain[i], 3);
    }
    return !node_input(node, 2);
}

static bool spell(const struct node *node, struct subscripts *out)
{
    *out = (struct subscripts){0};
    return (node->op == OP_EINSUM ? einsum_subscripts(node, out) : spell_product(node, out)) &&
           strlen(out->output) >= 2;
}

/* Whether each of the `letters` is among the `wanted` once. Those that it lacks get -1. */
static bool align(const char *letters, const char *wanted, int *axes)
{
    size_t found = 0;
    for (size_t i = 0; wanted[i]; i++) {
        const char *at = strchr(letters, wanted[i]);
        if (strchr(wanted + i + 1, wanted[i]))
            return false;
        axes[i] = at ? (int)(at - letters) : -1;
        found += at != NULL;
    }
    return found == strlen(letters);
}

/* Aligns an input with `frame`, whose last two letters are replaced. It must have those two. */
static bool align_input(const struct node *node, const struct subscripts *s, size_t index,
                        const char *frame, char length, char size, struct alignment *out)
{
    char wanted[MAX_RANK + 1];
    size_t rank = strlen(frame);
    memcpy(wanted, frame, rank + 1);
    wanted[rank - 2] = length;
    wanted[rank - 1] = size;
    out->value = node_input(node, index);
    return align(s->inputs[index], wanted, out->axes) && out->axes[rank - 2] >= 0 &&
           out->axes[rank - 1] >= 0;
}

static char letter_missing_from(const char *letters, const char *others)
{
    return letters[strspn(letters, others)];
}

/* Puts a value's letters in its frame's order. */
static bool turn(char *letters, const struct frame *frame)
{
    char own[MAX_RANK + 1];
    memcpy(own, letters, sizeof own);
    for (int i = 0; i < frame_rank(frame); i++)
        letters[i] = own[frame->order[i]];
    return (int)strlen(own) == frame_rank(frame);
}

static bool read_scoring(struct attention *a)
{
    struct subscripts s;
    if (!spell(a->scoring, &s) || !turn(s.output, &a->product))
        return false;
    size_t rank = strlen(s.output);
    size_t query = strchr(s.inputs[0], s.output[rank - 2]) ? 0 : 1;
    char summed = letter_missing_from(s.inputs[0], s.output);
    a->scale *= node_float(a->scoring, "alpha", 1);
    return summed &&
           align_input(a->scoring, &s, query, s.output, s.output[rank - 2], summed,
                       &a->query_input) &&
           align_input(a->scoring, &s, !query, s.output, s.output[rank - 1], summed, &a->key_input);
}

static bool read_mixing(struct attention *a)
{
    struct subscripts s;
    size_t values = node_input(a->mixing, 0) == a->probabilities.value;
    if (!spell(a->mixing, &s) || node_float(a->mixing, "alpha", 1) != 1 ||
        node_input(a->mixing, values) == a->probabilities.value ||
        !turn(s.inputs[!values], &a->probabilities))
        return false;
    char *frame = s.inputs[!values];
    size_t rank = strlen(frame);
    char size = letter_missing_from(s.inputs[values], frame);
    if (rank != strlen(s.output) || !size ||
        !align_input(a->mixing, &s, values, frame, frame[rank - 1], size, &a->value_input))
        return false;
    frame[rank - 1] = size;
    return align(frame, s.output, a->result_axes);
}

static struct dim aligned_dim(const struct alignment *input, int rank, int from_end)
{
    return value_dim(input->value, input->axes[rank - from_end]);
}

bool decline_disagreement(struct reason *why)
{
    return decline(why, WHY_SHAPE,
                   "queries, keys and values are not known to agree in their batch and lengths");
}

bool attention_settle(const struct attention *a, struct dim x, struct dim y)
{
    if (dim_named_alike(x, y))
        dims_suppose(a->softmax->graph->model->dims, x, y);
    return dim_equal(x, y);
}

static struct dim first_dim(const struct alignment *input)
{
    return input->axes[0] < 0 ? dim_of(1) : value_dim(input->value, input->axes[0]);
}

/* The input that it is, but for its layout, a factor and a past; or NULL. */
static const struct value *passed_in(const struct value *value)
{
    for (int i = 0; i < MAX_CHAIN && value->producer; i++) {
        const struct node *node = value->producer;
        enum op op = node->op;
        if (!op_has(op, TRAIT_VIEW) && op != OP_MUL && op != OP_DIV && op != OP_CAST &&
            op != OP_CONCAT)
            return NULL;
        value = node_input(node, op == OP_CONCAT ? node->input_count - 1 : 0);
    }
    return value->is_input ? value : NULL;
}

/* To allow for a length of 1 in just one of two caches, both would be copied at every step. */
static void settle_cache_pair(const struct attention *a)
{
    int rank = frame_rank(&a->product);
    const struct value *key = passed_in(a->key_input.value);
    const struct value *value = passed_in(a->value_input.value);
    if (!key || !value || frame_rank(&a->probabilities) != rank)
        return;
    attention_settle(a, value_dim(key, -2), value_dim(value, -2));
    attention_settle(a, first_dim(&a->key_input), first_dim(&a->value_input));
    attention_settle(a, aligned_dim(&a->key_input, rank, 2), aligned_dim(&a->value_input, rank, 2));
}

static void settle_dims(const struct attention *a)
{
    settle_cache_pair(a);
    const struct alignment *inputs[] = {&a->query_input, &a->key_input, &a->value_input};
    /* The int8 operator takes one input for all three, which may be flattened. */
    bool has_one_batch = a->is_int8 || (a->is_single && frame_rank(&a->product) == 4);
    for (size_t i = 0; has_one_batch && i < COUNT_OF(inputs); i++)
        attention_settle(a, frame_dim(&a->scores, 0), first_dim(inputs[i]));
    attention_settle(a, frame_dim(&a->scores, -2),
                     aligned_dim(&a->query_input, frame_rank(&a->product), 2));
    /* An Einsum would repeat the weight of a single key for all values. */
    struct dim keys = frame_dim(&a->scores, -1);
    struct dim values = aligned_dim(&a->value_input, frame_rank(&a->probabilities), 2);
    if (!dim_broadcasts_to(values, keys))
        attention_settle(a, keys, values);
}

/* Values of a larger batch widen the result, as a mask widens the scores. */
static void read_frames(struct attention *a)
{
    struct shape result = value_shape(a->mixing->outputs[0]);
    a->score_frame = frame_shape(&a->scores);
    a->weight_frame = frame_shape(&a->probabilities);
    if (result.rank < 3 || !shape_equal(&a->score_frame, &a->weight_frame))
        return;
    for (int i = 0; i < result.rank; i++)
        if (!a->result_axes[i] && a->score_frame.dims[0].terms)
            a->score_frame.dims[0] = a->weight_frame.dims[0] = result.dims[i];
}

bool layout_keeps_rows(const struct attention *a)
{
    return frame_rank(&a->product) > 2 && frame_rank(&a->narrow) > 2 &&
           dim_equal(frame_dim(&a->product, 0), frame_dim(&a->narrow, 0));
}

/* Whether the first axes of the queries, the keys and the values are all the same one. */
static bool shares_first_axis(const struct attention *a)
{
    if (!a->narrow.value)
        return a->score_frame.rank > 2 && shape_equal(&a->score_frame, &a->weight_frame);
    return layout_keeps_rows(a) && a->weight_frame.rank > 2 &&
           dim_equal(a->score_frame.dims[0], a->weight_frame.dims[0]);
}

/* In self-attention the keys are no larger than the result, so they may as well be repeated. */
static void read_key_rows(struct attention *a)
{
    struct shape frame = a->score_frame;
    a->key_rows = frame.dims[0];
    if (shares_first_axis(a)) {
        struct dim rows = dim_broadcast(first_dim(&a->key_input), first_dim(&a->value_input));
        if (!dim_equal(rows, first_dim(&a->query_input)) || !dim_equal(a->queries, a->keys))
            a->key_rows = frame.dims[0] = rows;
    }
    a->key_blocks = shape_product(&frame, 0, frame.rank - 2);
}

static bool read_sizes(struct attention *a, struct reason *why)
{
    settle_dims(a);
    read_frames(a);
    struct shape scores = a->score_frame;
    struct shape weights = a->weight_frame;
    struct shape result = value_shape(a->mixing->outputs[0]);
    a->blocks = shape_product(&scores, 0, scores.rank - 2);
    a->queries = scores.dims[scores.rank - 2];
    a->keys = scores.dims[scores.rank - 1];
    read_key_rows(a);
    if (!dim_constant(aligned_dim(&a->query_input, frame_rank(&a->product), 1), &a->key_size) ||
        !dim_constant(aligned_dim(&a->value_input, weights.rank, 1), &a->value_size) ||
        a->key_size < 1 || a->value_size < 1 || a->key_size > INT16_MAX ||
        a->value_size > INT16_MAX)
        return decline(why, WHY_SHAPE,
                       "the size of a head is not known to be a constant from 1 to %d", INT16_MAX);
    bool agrees = dim_equal(weights.dims[weights.rank - 2], a->queries) &&
                  dim_broadcasts_to(aligned_dim(&a->value_input, weights.rank, 2), a->keys) &&
                  dim_is(aligned_dim(&a->key_input, frame_rank(&a->product), 1), a->key_size);
    weights.dims[weights.rank - 1] = dim_of(a->value_size);
    for (int i = 0; i < result.rank; i++)
        agrees = agrees && dim_equal(result.dims[i], weights.dims[a->result_axes[i]]);
    return agrees || decline_disagreement(why);
}

static enum dtype wider(enum dtype a, enum dtype b)
{
    return dtype_holds(a, b) ? a : dtype_holds(b, a) ? b : DTYPE_F32;
}

/* Dropping a rounding is harmless only where the result is rounded at least as coarsely. */
static bool read_type(struct attention *a, struct reason *why)
{
    enum dtype result = a->mixing->outputs[0]->dtype;
    enum dtype scores = a->scoring->outputs[0]->dtype;
    a->dtype = scores == result ? result : wider(scores, result);
    for (size_t i = 0; i < a->inner_count; i++) {
        const struct value *value = a->inner[i];
        if (value->dtype != DTYPE_BOOL && !value_made_by(value, OP_QUANTIZE) &&
            value->dtype != result && !dtype_holds(value->dtype, result))
            return decline(why, WHY_TYPE, "%s is %s on the way to a %s result", value_label(value),
                           dtype_name(value->dtype), dtype_name(result));
    }
    return true;
}

bool read_contractions(struct attention *a, struct reason *why)
{
    if (a->scoring->outputs[0]->rank < 2 || frame_rank(&a->probabilities) < 2 ||
        a->mixing->outputs[0]->rank < 2)
        return decline(why, WHY_SHAPE, "the ranks of the queries, keys and values are not known");
    bool scores_fit = read_scoring(a);
    if (!scores_fit || !read_mixing(a))
        return decline(why, WHY_LAYOUT,
                       "%s is no plain product over the axis that attention sums over",
                       node_label(scores_fit ? a->mixing : a->scoring));
    return read_sizes(a, why) && read_type(a, why);
}
