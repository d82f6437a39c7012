#include "optimizer/rewrite/terms.h"

#include <math.h>
#include <string.h>

#define MAX_DEPTH 10
#define MAX_CASTS 8

bool terms_add_node(struct term_reader *reader, struct node *node)
{
    struct match *m = reader->match;
    for (size_t i = 0; i < m->node_count; i++)
        if (m->nodes[i] == node)
            return true;
    if (m->node_count == MAX_MATCHED_NODES || node->graph != m->root->graph)
        return false;
    m->shareable |= (uint64_t)reader->shareable << m->node_count;
    m->nodes[m->node_count++] = node;
    return true;
}

/* The input of the value's producer, if the rule looks through that. */
static struct value *behind(const struct term_reader *reader, const struct value *value,
                            bool may_round)
{
    const struct node *node = value->producer;
    if (!node || (node->op != OP_IDENTITY && !op_has(node->op, TRAIT_CASTS)))
        return NULL;
    struct value *input = node_input(node, 0);
    if (node->op == OP_IDENTITY || (input->dtype == value->dtype && value->dtype))
        return input;
    bool is_between_floats = dtype_is_float(input->dtype) && dtype_is_float(value->dtype);
    return reader->through_casts && is_between_floats &&
                   (may_round || dtype_holds(value->dtype, input->dtype))
               ? input
               : NULL;
}

struct value *terms_strip(const struct term_reader *reader, struct value *value)
{
    for (int i = 0; i < MAX_CASTS && behind(reader, value, false); i++)
        value = behind(reader, value, false);
    return value;
}

struct value *terms_skip(struct term_reader *reader, struct value *value)
{
    for (struct value *input; value && (input = behind(reader, value, true));)
        value = terms_add_node(reader, value->producer) ? input : NULL;
    return value;
}

static bool take_scalar(struct term_reader *reader, const struct value *value, double *scalar)
{
    if (value_is_unsent(value) && value_count(value) == 1) {
        /* Any number will do, since the engine declines such a match. */
        reader->match->unsent = value;
        *scalar = 1;
    } else if (!value_scalar(value, scalar)) {
        return false;
    }
    if (value->rank > reader->match->scalar_rank)
        reader->match->scalar_rank = value->rank;
    return true;
}

/*
 * A root is opened only on the way to one value: sqrt(x*x) is not x, nor is sqrt(x)^2.
 */
static bool opens_product(const struct node *node, double exponent)
{
    double scalar = 0;
    bool is_whole = exponent == floor(exponent);
    switch (node->op) {
    case OP_RECIPROCAL:
        return true;
    case OP_DIV:
        return is_whole || (value_scalar(node_input(node, 0), &scalar) && scalar > 0);
    case OP_MUL:
    case OP_NEG:
        return is_whole;
    case OP_SQRT:
        return fabs(exponent) == 1;
    case OP_POW:
        return is_whole && value_scalar(node_input(node, 1), &scalar) &&
               (scalar == floor(scalar) || fabs(exponent) == 1);
    default:
        return false;
    }
}

static bool opens_sum(const struct node *node, double exponent)
{
    double scalar = 0;
    (void)exponent;
    return node->op == OP_ADD || (node->op == OP_SUB && value_scalar(node_input(node, 1), &scalar));
}

/* The node under `value` if it is part of the same product or sum, with the way to it added. */
static struct node *open_up(struct term_reader *reader, struct value *value, double exponent,
                            int depth, bool (*opens)(const struct node *, double))
{
    bool is_shared = depth && !value_only_reader(value);
    struct value *inner = value;
    for (int i = 0; i < MAX_CASTS && behind(reader, inner, true); i++) {
        inner = behind(reader, inner, true);
        is_shared = is_shared || !value_only_reader(inner);
    }
    struct node *node = inner->producer;
    if (!node || depth > MAX_DEPTH || node->graph != reader->match->root->graph ||
        !opens(node, exponent) || (inner->cells && depth))
        return NULL;
    if (is_shared && !reader->through_shared) {
        reader->stopped_at_shared = true;
        return NULL;
    }
    return terms_skip(reader, value) && terms_add_node(reader, node) ? node : NULL;
}

static bool add_operand(struct operands *out, struct value *value, double exponent)
{
    if (out->count == MAX_CHILDREN)
        return false;
    out->values[out->count] = value;
    out->exponents[out->count++] = exponent;
    return true;
}

static bool add_factor(struct term_reader *reader, struct operands *out, struct value *value,
                       double exponent)
{
    for (size_t i = 0; i < out->count; i++) {
        bool both_whole =
            exponent == floor(exponent) && out->exponents[i] == floor(out->exponents[i]);
        if (both_whole && exponent * out->exponents[i] > 0 &&
            terms_strip(reader, out->values[i]) == terms_strip(reader, value)) {
            out->exponents[i] += exponent;
            return true;
        }
    }
    return add_operand(out, value, exponent);
}

static bool read_factors(struct term_reader *reader, struct value *value, double exponent,
                         int depth, struct operands *out)
{
    double scalar = 0;
    if (take_scalar(reader, value, &scalar)) {
        out->scalar *= pow(scalar, exponent);
        return true;
    }
    const struct node *node = open_up(reader, value, exponent, depth, opens_product);
    if (!node)
        return add_factor(reader, out, value, exponent);
    if (node->op == OP_MUL || node->op == OP_DIV)
        return read_factors(reader, node_input(node, 0), exponent, depth + 1, out) &&
               read_factors(reader, node_input(node, 1), node->op == OP_DIV ? -exponent : exponent,
                            depth + 1, out);
    double power = node->op == OP_SQRT ? 0.5 : node->op == OP_RECIPROCAL ? -1 : 1;
    if (node->op == OP_POW)
        take_scalar(reader, node_input(node, 1), &power);
    if (node->op == OP_NEG)
        out->scalar *= pow(-1, exponent);
    return read_factors(reader, node_input(node, 0), exponent * power, depth + 1, out);
}

bool terms_read_product(struct term_reader *reader, struct value *value, struct operands *out)
{
    *out = (struct operands){.scalar = 1};
    return read_factors(reader, value, 1, 0, out);
}

static bool read_addends(struct term_reader *reader, struct value *value, double sign, int depth,
                         struct operands *out)
{
    double scalar = 0;
    if (take_scalar(reader, value, &scalar)) {
        out->scalar += sign * scalar;
        return true;
    }
    const struct node *node = open_up(reader, value, 1, depth, opens_sum);
    if (!node)
        return add_operand(out, value, 1);
    return read_addends(reader, node_input(node, 0), 1, depth + 1, out) &&
           read_addends(reader, node_input(node, 1), node->op == OP_SUB ? -1 : 1, depth + 1, out);
}

bool terms_read_sum(struct term_reader *reader, struct value *value, struct operands *out)
{
    *out = (struct operands){0};
    return read_addends(reader, value, 1, 0, out);
}

struct cubic {
    double c[POLYNOMIAL_TERMS];
};

static bool multiply(struct cubic *a, const struct cubic *b)
{
    struct cubic product = {0};
    for (int i = 0; i < POLYNOMIAL_TERMS; i++) {
        for (int j = 0; j < POLYNOMIAL_TERMS; j++) {
            if (i + j < POLYNOMIAL_TERMS)
                product.c[i + j] += a->c[i] * b->c[j];
            else if (a->c[i] != 0 && b->c[j] != 0)
                return false;
        }
    }
    *a = product;
    return true;
}

static bool combine(enum op op, struct cubic *a, const struct cubic *b)
{
    const struct cubic base = *a;
    bool is_constant = b->c[1] == 0 && b->c[2] == 0 && b->c[3] == 0;
    if (op == OP_MUL)
        return multiply(a, b);
    if (op == OP_DIV)
        return is_constant && multiply(a, &(struct cubic){{1 / b->c[0]}});
    if (op == OP_POW)
        return is_constant && (b->c[0] == 2 || b->c[0] == 3) && multiply(a, &base) &&
               (b->c[0] == 2 || multiply(a, &base));
    for (int i = 0; i < POLYNOMIAL_TERMS; i++)
        a->c[i] += op == OP_SUB ? -b->c[i] : b->c[i];
    return true;
}

static bool read_cubic(struct term_reader *reader, struct value *value, const struct value *x,
                       int depth, struct cubic *out)
{
    *out = (struct cubic){0};
    if (terms_strip(reader, value) == x) {
        out->c[1] = 1;
        return true;
    }
    if (take_scalar(reader, value, &out->c[0]))
        return true;
    value = terms_skip(reader, value);
    struct node *node = value ? value->producer : NULL;
    enum op op = node ? node->op : OP_UNKNOWN;
    bool is_binary = op == OP_ADD || op == OP_SUB || op == OP_MUL || op == OP_DIV || op == OP_POW;
    if ((!is_binary && op != OP_NEG) || depth > MAX_DEPTH || !terms_add_node(reader, node) ||
        !read_cubic(reader, node_input(node, 0), x, depth + 1, out))
        return false;
    struct cubic other = {{-1}};
    if (op == OP_NEG)
        return multiply(out, &other);
    return read_cubic(reader, node_input(node, 1), x, depth + 1, &other) &&
           combine(op, out, &other);
}

bool terms_read_polynomial(struct term_reader *reader, struct value *value, const struct value *x,
                           double *coefficients)
{
    struct cubic cubic;
    if (!read_cubic(reader, value, x, 0, &cubic))
        return false;
    memcpy(coefficients, cubic.c, sizeof cubic.c);
    return true;
}
