#include "optimizer/rewrite/terms.h"

#include <math.h>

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
    if (!node)
        return NULL;
    bool is_idle = node->op == OP_IDENTITY ||
                   ((node->op == OP_SUM || node->op == OP_MEAN) && node->input_count == 1);
    if (!is_idle && !op_has(node->op, TRAIT_CASTS))
        return NULL;
    struct value *input = node_input(node, 0);
    if (is_idle || (input->dtype == value->dtype && value->dtype))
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

/* Inference computes all arithmetic on constants but this. */
static bool adds_up_scalars(const struct value *value, double *total)
{
    const struct node *node = value->producer;
    if (!node || (node->op != OP_SUM && node->op != OP_MEAN) || !terms_is_sum(node))
        return false;
    double sum = 0;
    for (size_t i = 0; i < node->input_count; i++) {
        double scalar = 0;
        if (!value_scalar(node_input(node, i), &scalar))
            return false;
        sum += terms_weight(node, i) * scalar;
    }
    *total = dtype_round(value->dtype, sum);
    return true;
}

bool terms_take_scalar(struct term_reader *reader, const struct value *value, double *scalar)
{
    if (value_is_unsent(value) && value_count(value) == 1) {
        /* Any number will do, since the engine declines such a match. */
        reader->match->unsent = value;
        *scalar = 1;
    } else if (!value_scalar(value, scalar) && !adds_up_scalars(value, scalar)) {
        return false;
    }
    if (value->rank > reader->match->scalar_rank)
        reader->match->scalar_rank = value->rank;
    return true;
}

struct value *terms_scaled_input(struct term_reader *reader, const struct node *node, double *scale)
{
    *scale = -1;
    if (node->op == OP_NEG)
        return node_input(node, 0);
    if (node->op != OP_MUL && node->op != OP_DIV)
        return NULL;
    if (terms_take_scalar(reader, node_input(node, 1), scale)) {
        *scale = node->op == OP_DIV ? 1 / *scale : *scale;
        return node_input(node, 0);
    }
    return node->op == OP_MUL && terms_take_scalar(reader, node_input(node, 0), scale)
               ? node_input(node, 1)
               : NULL;
}

struct value *terms_unscale(struct term_reader *reader, struct value *value, double factor)
{
    double scale = 0;
    value = dtype_is_float(value->dtype) ? terms_skip(reader, value) : NULL;
    struct node *node = value ? value->producer : NULL;
    struct value *input = node ? terms_scaled_input(reader, node, &scale) : NULL;
    /* Not every rule asks whether a constant has raised a rank. */
    bool keeps_rank =
        input && (node->op == OP_NEG || (value->rank >= 0 && input->rank == value->rank));
    return keeps_rank && factor * scale == 1 && terms_add_node(reader, node) ? input : NULL;
}

double terms_weight(const struct node *node, size_t input)
{
    switch (node->op) {
    case OP_ADD:
    case OP_SUM:
        return 1;
    case OP_SUB:
        return input ? -1 : 1;
    case OP_MEAN:
        return 1 / (double)node->input_count;
    default:
        return 0;
    }
}

bool terms_is_sum(const struct node *node)
{
    return terms_weight(node, 0) != 0 && node->input_count <= MAX_CHILDREN;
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
    (void)exponent;
    return terms_is_sum(node);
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
    if (!node || depth > MAX_TERM_DEPTH || node->graph != reader->match->root->graph ||
        !opens(node, exponent) || (inner->cells && depth))
        return NULL;
    if (is_shared && !reader->through_shared) {
        reader->stopped_at_shared = true;
        return NULL;
    }
    return terms_skip(reader, value) && terms_add_node(reader, node) ? node : NULL;
}

static bool add_operand(struct operands *out, struct term term)
{
    if (out->count == MAX_CHILDREN)
        return false;
    out->terms[out->count++] = term;
    return true;
}

static bool add_factor(struct term_reader *reader, struct operands *out, struct value *value,
                       double exponent)
{
    for (size_t i = 0; i < out->count; i++) {
        struct term *known = &out->terms[i];
        bool both_whole = exponent == floor(exponent) && known->power == floor(known->power);
        if (both_whole && exponent * known->power > 0 &&
            terms_strip(reader, known->value) == terms_strip(reader, value)) {
            known->power += exponent;
            return true;
        }
    }
    return add_operand(out, (struct term){value, 1, exponent, GUISE_NONE});
}

static bool read_factors(struct term_reader *reader, struct value *value, double exponent,
                         int depth, struct operands *out)
{
    double scalar = 0;
    if (terms_take_scalar(reader, value, &scalar)) {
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
        terms_take_scalar(reader, node_input(node, 1), &power);
    if (node->op == OP_NEG)
        out->scalar *= pow(-1, exponent);
    return read_factors(reader, node_input(node, 0), exponent * power, depth + 1, out);
}

bool terms_read_product(struct term_reader *reader, struct term term, struct operands *out)
{
    *out = (struct operands){.scalar = term.factor};
    if (term.guise)
        return add_operand(out, (struct term){term.value, 1, term.power, term.guise});
    return read_factors(reader, term.value, term.power, term.power != 1, out);
}

static bool read_addends(struct term_reader *reader, struct value *value, double weight, int depth,
                         struct operands *out)
{
    double scalar = 0;
    if (terms_take_scalar(reader, value, &scalar)) {
        out->scalar += weight * scalar;
        return true;
    }
    if (value_made_by(terms_strip(reader, value), OP_ERFC)) {
        out->scalar += weight;
        return add_operand(out, (struct term){value, -weight, 1, GUISE_ERF});
    }
    const struct node *node = open_up(reader, value, 1, depth, opens_sum);
    if (!node)
        return add_operand(out, term_of(value, weight));
    bool is_read = --reader->steps_left > 0;
    for (size_t i = 0; is_read && i < node->input_count; i++)
        is_read = read_addends(reader, node_input(node, i), weight * terms_weight(node, i),
                               depth + 1, out);
    return is_read;
}

bool terms_read_sum(struct term_reader *reader, struct term term, struct operands *out)
{
    *out = (struct operands){0};
    reader->steps_left = MAX_TERM_STEPS;
    return read_addends(reader, term.value, term.factor, 0, out);
}
