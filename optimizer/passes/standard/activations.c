/* The GELUs, with the biases and products that the runtime joins to them. */
#include "optimizer/passes/standard/standard.h"

#define ROOT_OF_2 1.4142135623730951
#define ROOT_OF_2_OVER_PI 0.7978845608028654
#define CUBIC_FACTOR 0.044715
#define DEFAULT_ALPHA 1.702F

/* x/2 * (1 + step), for a step from -1 to 1. */
static struct value *gated(struct spelling *s, struct value *x, struct value *step)
{
    struct value *gate = BUILD(s->b, OP_ADD, step, build_scalar(s->b, s->dtype, 1));
    return BUILD(s->b, OP_MUL, spell_scaled(s->b, x, s->dtype, 0.5), gate);
}

static struct value *erf_gelu(struct spelling *s, struct value *x)
{
    struct value *inner = BUILD(s->b, OP_DIV, x, build_scalar(s->b, s->dtype, ROOT_OF_2));
    return gated(s, x, BUILD(s->b, OP_ERF, inner));
}

static struct value *tanh_gelu(struct spelling *s, struct value *x)
{
    struct builder *b = s->b;
    struct value *cube = BUILD(b, OP_MUL, BUILD(b, OP_MUL, x, x), x);
    struct value *inner = BUILD(b, OP_ADD, x, spell_scaled(b, cube, s->dtype, CUBIC_FACTOR));
    return gated(s, x, BUILD(b, OP_TANH, spell_scaled(b, inner, s->dtype, ROOT_OF_2_OVER_PI)));
}

static struct value *with_bias(struct spelling *s)
{
    return spell_sum(s->b, operand(s, 0), operand(s, 1));
}

bool spell_gelu(struct spelling *s)
{
    s->results[0] = erf_gelu(s, with_bias(s));
    return true;
}

bool spell_fast_gelu(struct spelling *s)
{
    s->results[0] = tanh_gelu(s, with_bias(s));
    return true;
}

bool spell_quick_gelu(struct spelling *s)
{
    struct value *x = operand(s, 0);
    struct value *inner =
        spell_scaled(s->b, x, s->dtype, node_float(s->node, "alpha", DEFAULT_ALPHA));
    s->results[0] = BUILD(s->b, OP_MUL, x, BUILD(s->b, OP_SIGMOID, inner));
    return true;
}

bool spell_bias_split_gelu(struct spelling *s)
{
    int64_t width = 0;
    if (!known_dim(s, operand(s, 1), 0, &width))
        return false;
    struct value *sum = with_bias(s);
    struct value *first = build_slice(s->b, sum, -1, 0, width / 2);
    struct value *gate = erf_gelu(s, build_slice(s->b, sum, -1, width / 2, width));
    s->results[0] = BUILD(s->b, OP_MUL, first, gate);
    return true;
}

bool spell_gemm_fast_gelu(struct spelling *s)
{
    struct value *product = BUILD(s->b, OP_MAT_MUL, operand(s, 0), operand(s, 1));
    s->results[0] = tanh_gelu(s, spell_sum(s->b, product, operand(s, 2)));
    return true;
}

bool spell_bias_add(struct spelling *s)
{
    s->results[0] = spell_sum(s->b, with_bias(s), operand(s, 2));
    return true;
}
