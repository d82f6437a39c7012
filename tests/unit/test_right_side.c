/* Right sides beyond those that the passes' own cases reach. */
#include <string.h>

#include "optimizer/rewrite/rule.h"
#include "tests/unit/blank_model.h"

#define SWISH "prod(x, Sigmoid(prod(#alpha, x)))"
#define QUICK_GELU "ms.QuickGelu<alpha = #alpha>(x)"

TestSuite(right_side, .init = start_model, .fini = free_model);

static struct value *input(enum dtype dtype)
{
    struct value *x = value_create(model.graph, "x");
    x->is_input = true;
    value_refine(x, dtype, (struct shape){1, {dim_of(4)}});
    return x;
}

/* x * sigmoid(factor * factor * x), where the factor has this rank. */
static struct value *swish(enum dtype dtype, double factor, size_t rank)
{
    struct value *x = input(dtype);
    struct value *k = build_filled(&builder, dtype, (int64_t[]){1, 1}, rank, factor);
    struct value *scaled = BUILD(&builder, OP_MUL, k, BUILD(&builder, OP_MUL, k, x));
    return BUILD(&builder, OP_MUL, x, BUILD(&builder, OP_SIGMOID, scaled));
}

/* The node that stands for `y` afterwards. */
static const struct node *apply(struct value *y, const char *pattern, const char *becomes)
{
    const struct node *reader = BUILD(&builder, OP_RELU, y)->producer;
    rules_run(&context, (const struct rule[]){{pattern, .becomes = becomes}, {0}});
    return node_input(reader, 0)->producer;
}

static const char *declined(struct value *y, const char *pattern, const char *becomes)
{
    const struct node *node = apply(y, pattern, becomes);
    cr_assert_eq(context.rewrites, 0);
    cr_assert_not_null(node->notes);
    return node->notes->decline.message;
}

Test(right_side, a_rule_needs_no_function)
{
    FAIL_IF_RAISED();
    const struct node *node = apply(swish(DTYPE_F32, 1.5, 0), SWISH, QUICK_GELU);
    cr_assert_eq(node->op, OP_MS_QUICK_GELU);
    cr_assert_eq(node_float(node, "alpha", 0), 2.25);
    cr_assert_str_eq(node_input(node, 0)->name, "x");
}

Test(right_side, rank_is_checked)
{
    FAIL_IF_RAISED();
    cr_assert_str_eq(declined(swish(DTYPE_F32, 1.5, 2), SWISH, QUICK_GELU),
                     "a constant of rank 2 may raise the rank of x");
}

Test(right_side, type_is_checked)
{
    FAIL_IF_RAISED();
    cr_assert_str_eq(declined(swish(DTYPE_F64, 1.5, 0), SWISH, QUICK_GELU),
                     "target cpu has no float64 QuickGelu");
}

Test(right_side, an_attribute_must_hold_its_number)
{
    FAIL_IF_RAISED();
    cr_assert_str_eq(declined(swish(DTYPE_F32, 1e30, 0), SWISH, QUICK_GELU),
                     "alpha is 1e+60, which is no finite float32");
}

Test(right_side, target_is_checked_for_inner_nodes_too)
{
    FAIL_IF_RAISED();
    struct value *y = BUILD(&builder, OP_ERF, input(DTYPE_F32));
    cr_assert_str_eq(declined(y, "Erf(x)", "ms.Gelu(ms.GemmFastGelu(x, x))"),
                     "GemmFastGelu is not available on target cpu");
}

Test(right_side, nodes_nest)
{
    FAIL_IF_RAISED();
    struct value *y = BUILD(&builder, OP_ERF, input(DTYPE_F32));
    const struct node *node = apply(y, "Erf(x)", "ms.BiasGelu(Gelu|ms.Gelu(x), x)");
    cr_assert_eq(node->op, OP_MS_BIAS_GELU);
    cr_assert_not_null(value_made_by(node_input(node, 0), OP_MS_GELU));
}

Test(right_side, a_sum_names_its_wrong_constant)
{
    FAIL_IF_RAISED();
    struct value *two = build_scalar(&builder, DTYPE_F32, 2);
    struct value *y = BUILD(&builder, OP_ADD, input(DTYPE_F32), two);
    cr_assert_str_eq(declined(y, "sum(#added=1, x)", "ms.Gelu(x)"), "added term is 2, need 1");
}

static const char *fault_of(const char *becomes)
{
    if (setjmp(trap.jump))
        return trap.error.status == STATUS_INTERNAL ? trap.error.message : "";
    apply(swish(DTYPE_F32, 1.5, 0), SWISH, becomes);
    return "";
}

Test(right_side, a_mistake_in_the_rule_is_an_internal_error)
{
    static const char *const cases[][2] = {
        {"ms.Gelu(unbound)", "bad pattern"},
        {"ms.Gelu(alpha)", "bad pattern"},
        {"ms.Gelu(x, x)", "bad pattern"},
        {"ms.Unheard(x)", "bad pattern"},
        {"ms.QuickGelu<beta = #alpha>(x)", "bad pattern"},
        {"ms.QuickGelu<alpha = #x>(x)", "bad pattern"},
        {"ms.FastGelu(x, ...)", "do not go together"},
        {"Acosh(x)", "the row of Acosh has no .written"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_expect_not_null(strstr(fault_of(cases[i][0]), cases[i][1]), "%s", cases[i][0]);
}
