/*
 * Computes the elements of small values, through arithmetic.
 *
 * Only what every runtime rounds alike is computed. A logarithm that is one unit off can move a
 * value across an integer, and a Cast after it then picks another row of a table.
 */
#include <math.h>

#include "optimizer/shape/families.h"

#define MAX_OPERANDS 3

static struct dim truth(bool proved, bool disproved)
{
    return proved ? dim_of(1) : disproved ? dim_of(0) : dim_unknown();
}

static struct dim is_less(struct dim a, struct dim b)
{
    return truth(dim_at_most(dim_add(a, dim_of(1)), b), dim_at_most(b, a));
}

static struct dim is_equal(struct dim a, struct dim b)
{
    /* Whether an axis is empty stays a formula, for whoever later supposes that it is not. */
    if (dim_is(b, 0) && dim_at_least(a, 0))
        return dim_sub(dim_of(1), dim_min(a, dim_of(1)));
    return truth(dim_equal(a, b), dim_is(is_less(a, b), 1) || dim_is(is_less(b, a), 1));
}

static struct dim negation(struct dim a)
{
    return dim_sub(dim_of(1), a);
}

/* A division by 0 fails. */
static bool is_divisor(struct dim b)
{
    return dim_at_least(b, 0) && !dim_is(b, 0);
}

/* Integer Div rounds towards zero. */
static struct dim quotient(struct dim a, struct dim b)
{
    struct dim zero = dim_of(0);
    if (!is_divisor(b))
        return dim_unknown();
    if (dim_at_least(a, 0))
        return dim_div_floor(a, b);
    return dim_at_most(a, zero) ? dim_sub(zero, dim_div_floor(dim_sub(zero, a), b))
                                : dim_div_exact(a, b);
}

static struct dim remainder_of(const struct node *node, struct dim a, struct dim b)
{
    if (!is_divisor(b))
        return dim_unknown();
    return dim_sub(a, dim_mul(b, node_int(node, "fmod", 0) ? quotient(a, b) : dim_div_floor(a, b)));
}

static struct dim integer_result(const struct node *node, struct dim a, struct dim b)
{
    if (!op_has(node->op, TRAIT_FOLDS_INTEGERS))
        return dim_unknown();
    switch (node->op) {
    case OP_ADD:
        return dim_add(a, b);
    case OP_SUB:
        return dim_sub(a, b);
    case OP_MUL:
        return dim_mul(a, b);
    case OP_DIV:
        return quotient(a, b);
    case OP_MOD:
        return remainder_of(node, a, b);
    case OP_NEG:
        return dim_sub(dim_of(0), a);
    case OP_ABS:
        return dim_max(a, dim_sub(dim_of(0), a));
    case OP_MIN:
    case OP_AND:
        return dim_min(a, b);
    case OP_MAX:
    case OP_OR:
        return dim_max(a, b);
    case OP_NOT:
        return negation(a);
    case OP_XOR:
        return negation(is_equal(a, b));
    case OP_EQUAL:
        return is_equal(a, b);
    case OP_LESS:
        return is_less(a, b);
    case OP_GREATER:
        return is_less(b, a);
    case OP_LESS_OR_EQUAL:
        return negation(is_less(b, a));
    case OP_GREATER_OR_EQUAL:
        return negation(is_less(a, b));
    default:
        raise_missing_rule(node, "the arithmetic of integers");
    }
}

/* NaN where there is no rule. */
static double real_result(const struct node *node, double a, double b)
{
    if (!op_has(node->op, TRAIT_FOLDS_REALS))
        return NAN;
    switch (node->op) {
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
        return a / b;
    case OP_POW:
        return pow(a, b);
    case OP_NEG:
        return -a;
    case OP_ABS:
        return fabs(a);
    case OP_SQRT:
        return sqrt(a);
    case OP_RECIPROCAL:
        return 1 / a;
    case OP_FLOOR:
        return floor(a);
    case OP_CEIL:
        return ceil(a);
    case OP_MIN:
        return fmin(a, b);
    case OP_MAX:
        return fmax(a, b);
    case OP_EQUAL:
        return a == b;
    case OP_LESS:
        return a < b;
    case OP_GREATER:
        return a > b;
    case OP_LESS_OR_EQUAL:
        return a <= b;
    case OP_GREATER_OR_EQUAL:
        return a >= b;
    case OP_CAST:
    case OP_CAST_LIKE:
        return a;
    default:
        raise_missing_rule(node, "the arithmetic of reals");
    }
}

static bool store_integer(enum dtype dtype, struct dim integer, union cell *out)
{
    /* A symbolic size is taken to fit 32 bits. An integer of unknown origin is not. */
    bool fits = integer.terms ? dtype == DTYPE_I64 || dtype == DTYPE_BOOL ||
                                    (dtype == DTYPE_I32 &&
                                     isfinite(dim_highest(integer) - dim_lowest(integer)))
                              : dtype_fits(dtype, integer.constant);
    out->integer = fits ? integer : dim_unknown();
    return true;
}

/* An overflow is left to the runtime, which may compute in a wider type. */
static bool store_real(enum dtype dtype, double real, bool may_be_infinite, union cell *out)
{
    if (dtype_is_float(dtype)) {
        out->real = dtype_round(dtype, real);
        return isfinite(out->real) || (may_be_infinite && isinf(real));
    }
    if (!(fabs(real) < 0x1p62))
        return false;
    return store_integer(dtype, dim_of(dtype == DTYPE_BOOL ? real != 0 : (int64_t)real), out);
}

static bool as_real(const struct value *value, union cell cell, double *real)
{
    int64_t integer = 0;
    if (!dtype_is_float(value->dtype) && !dim_constant(cell.integer, &integer))
        return false;
    *real = dtype_is_float(value->dtype) ? cell.real : (double)integer;
    return !isnan(*real);
}

static bool choose(enum dtype dtype, const union cell *in, union cell *out)
{
    int64_t condition = 0;
    if (dim_constant(in[0].integer, &condition))
        *out = in[condition ? 1 : 2];
    else if (dtype_is_float(dtype))
        return false;
    else
        out->integer = dim_equal(in[1].integer, in[2].integer) ? in[1].integer : dim_unknown();
    return true;
}

static bool compute(const struct node *node, size_t operands, const union cell *in, union cell *out)
{
    enum dtype to = node->outputs[0]->dtype;
    const struct value *first = node_input(node, 0);
    bool is_cast = op_has(node->op, TRAIT_CASTS);
    if (node->op == OP_WHERE)
        return choose(to, in, out);
    if (dtype_is_float(first->dtype) || dtype_is_float(to)) {
        double a = 0;
        double b = 0;
        return as_real(first, in[0], &a) &&
               as_real(node_input(node, operands - 1), in[operands - 1], &b) &&
               store_real(to, real_result(node, a, b), isinf(a) || isinf(b), out);
    }
    struct dim a = dim_resolve(in[0].integer);
    if (is_cast)
        return store_integer(to, to == DTYPE_BOOL ? negation(is_equal(a, dim_of(0))) : a, out);
    return store_integer(to, integer_result(node, a, in[operands - 1].integer), out);
}

static bool operand_has_right_type(const struct node *node, size_t index)
{
    enum dtype dtype = node_input(node, index)->dtype;
    if (node->op == OP_WHERE)
        return dtype == (index ? node->outputs[0]->dtype : DTYPE_BOOL);
    return dtype == node_input(node, 0)->dtype ||
           (node->op == OP_POW && dtype_is_float(node_input(node, 0)->dtype));
}

static bool map_elements(const struct node *node, union cell *out)
{
    const struct value *result = node->outputs[0];
    size_t operands = node->op == OP_CAST_LIKE ? 1 : node->input_count;
    struct walk walks[MAX_OPERANDS];
    if (!operands || operands > (node->op == OP_WHERE ? 3 : 2))
        return false;
    for (size_t i = 0; i < operands; i++)
        if (!value_cells(node_input(node, i)) || !operand_has_right_type(node, i) ||
            !walk_broadcast(node_input(node, i), result, &walks[i]))
            return false;
    for (int64_t at = value_count(result); at--;) {
        union cell in[MAX_OPERANDS] = {0};
        for (size_t i = 0; i < operands; i++)
            in[i] = node_input(node, i)->cells[walk_at(&walks[i], at)];
        if (!compute(node, operands, in, &out[at]))
            return false;
    }
    return true;
}

static bool count_up(const struct node *node, union cell *out)
{
    const struct value *result = node->outputs[0];
    double start = 0;
    double step = 0;
    bool is_float = dtype_is_float(result->dtype);
    if (is_float &&
        (!value_scalar(node_input(node, 0), &start) || !value_scalar(node_input(node, 2), &step)))
        return false;
    for (int64_t i = value_count(result); i--;) {
        if (is_float)
            out[i].real = dtype_round(result->dtype, start + step * (double)i);
        else
            out[i].integer = dim_add(value_integer(node_input(node, 0)),
                                     dim_mul(value_integer(node_input(node, 2)), dim_of(i)));
    }
    return true;
}

static bool reduce_all(const struct node *node, struct dim (*combine)(struct dim, struct dim),
                       union cell *out)
{
    struct int_list list = node_int_list(node, NULL, 0);
    if (!list.count || value_count(node->outputs[0]) != 1 ||
        !dtype_is_integer(node->outputs[0]->dtype))
        return false;
    struct dim result = int_list_at(&list, 0);
    for (size_t i = 1; i < list.count; i++)
        result = combine(result, int_list_at(&list, i));
    return store_integer(node->outputs[0]->dtype, result, out);
}

bool evaluate_arithmetic(const struct node *node, union cell *out)
{
    enum dtype dtype = node->outputs[0]->dtype;
    if (!dtype_is_float(dtype) && !dtype_is_integer(dtype))
        return false;
    switch (node->op) {
    case OP_RANGE:
        return count_up(node, out);
    case OP_REDUCE_PROD:
        return reduce_all(node, dim_mul, out);
    case OP_REDUCE_SUM:
        return reduce_all(node, dim_add, out);
    case OP_REDUCE_MIN:
        return reduce_all(node, dim_min, out);
    case OP_REDUCE_MAX:
        return reduce_all(node, dim_max, out);
    default:
        return !op_has(node->op, TRAIT_MEASURES) && map_elements(node, out);
    }
}
