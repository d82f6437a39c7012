/* ONNX Runtime's own operators, spelled out in standard ones that the fusions then know. */
#ifndef OPTIMIZER_PASSES_STANDARD_STANDARD_H
#define OPTIMIZER_PASSES_STANDARD_STANDARD_H

#include "optimizer/rewrite/builder.h"

#define MAX_SPELLED_OUTPUTS 4

struct spelling {
    struct builder *b;
    const struct node *node;
    enum dtype dtype; /* Of the floats that it takes. */
    struct value *results[MAX_SPELLED_OUTPUTS];
    struct reason why;
};

/* Each fills in the results that it can give, or declines. */
bool spell_gelu(struct spelling *s);
bool spell_fast_gelu(struct spelling *s);
bool spell_quick_gelu(struct spelling *s);
bool spell_bias_split_gelu(struct spelling *s);
bool spell_gemm_fast_gelu(struct spelling *s);
bool spell_bias_add(struct spelling *s);

bool spell_fused_mat_mul(struct spelling *s);
bool spell_fused_gemm(struct spelling *s);
bool spell_fused_conv(struct spelling *s);
bool spell_nhwc_conv(struct spelling *s);

bool spell_layer_norm(struct spelling *s);
bool spell_rms_norm(struct spelling *s);
bool spell_skip_layer_norm(struct spelling *s);
bool spell_skip_rms_norm(struct spelling *s);
bool spell_embed_norm(struct spelling *s);
bool spell_group_norm(struct spelling *s);

bool spell_rotary(struct spelling *s);
bool spell_packed_attention(struct spelling *s);
bool spell_multi_head_attention(struct spelling *s);
bool spell_group_query_attention(struct spelling *s);

/* What they share. */
struct value *operand(const struct spelling *s, size_t index);

/* These decline: for an input or an attribute that is not 0, and for a shape that is not known. */
bool lacks_input(struct spelling *s, size_t index, const char *name);
bool lacks_attribute(struct spelling *s, const char *name);
bool decline_feature(struct spelling *s, const char *name);
bool decline_shape_of(struct spelling *s, const struct value *value);
bool known_dim(struct spelling *s, const struct value *value, int axis, int64_t *size);

/* The type in which the runtime's kernels sum up values of the node's type. */
enum dtype wide_type(const struct spelling *s);

/* Either operand may be NULL. */
struct value *spell_sum(struct builder *b, struct value *x, struct value *y);
struct value *spell_scaled(struct builder *b, struct value *x, enum dtype dtype, double factor);

/* An axis' length as a scalar, and the numbers below such a length. */
struct value *spell_length(struct builder *b, struct value *x, int64_t axis);
struct value *spell_count(struct builder *b, struct value *length);

/* [batch, length, heads * size] to [batch, heads, length, size], and back. */
struct value *spell_heads(struct builder *b, struct value *x, int64_t heads, int64_t size);
struct value *spell_merged(struct builder *b, struct value *x, int64_t width);

struct turning {
    struct value *cos, *sin; /* Tables of [positions, pairs]. */
    struct value *positions; /* [batch or 1, length] */
    int64_t pairs, size;
    bool interleaved;
};

/* Of [batch, heads, length, size]. */
struct value *spell_turned(struct builder *b, struct value *x, const struct turning *t);

struct scoring {
    struct value *query, *key, *value; /* Each with an axis of heads. */
    struct value *bias;                /* In wide_type(), or NULL. */
    int64_t size, value_width;
};

/* The node's attention with its `scale` and `softcap`, as [batch, length, value_width]. */
struct value *spell_attention(struct spelling *s, const struct scoring *a);

/* `bias`, which may be NULL for 0, where `visible` holds, and the lowest number elsewhere. */
struct value *spell_hidden(struct spelling *s, struct value *visible, struct value *bias);

#endif
