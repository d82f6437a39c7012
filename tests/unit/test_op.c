/* Walks the table of operators: whatever a row claims, the code behind it must do. */
#include <string.h>

#include "optimizer/rewrite/builder.h"
#include "optimizer/shape/element.h"
#include "optimizer/shape/view.h"
#include "tests/unit/blank_model.h"

TestSuite(op_table, .init = start_model, .fini = free_model);

/* A node with as few inputs as it may have, all of them `input`. */
static struct node *stage_least(enum op op, struct value *input)
{
    struct value *inputs[16];
    cr_assert_leq(op_rows[op].required_inputs, COUNT_OF(inputs));
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        inputs[i] = input;
    return stage_node(&builder, op, inputs, op_rows[op].required_inputs);
}

Test(op_table, each_family_has_a_rule_for_each_of_its_operators)
{
    FAIL_IF_RAISED();
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++) {
        if (op != OP_CONSTANT)
            stage_finish(stage_least(op, value_create(model.graph, "x")));
    }
}

Test(op_table, operators_that_claim_to_fold_do)
{
    FAIL_IF_RAISED();
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++) {
        if (op_has(op, TRAIT_FOLDS_INTEGERS)) {
            struct node *node = stage_least(op, build_scalar(&builder, DTYPE_I64, 1));
            cr_expect(value_is_evaluated(stage_finish(node)), "%s of integers", op_type(op));
        }
        if (op_has(op, TRAIT_FOLDS_REALS)) {
            struct node *node = stage_least(op, build_scalar(&builder, DTYPE_F32, 1));
            stage_int(node, "to", DTYPE_F32);
            cr_expect(value_is_evaluated(stage_finish(node)), "%s of reals", op_type(op));
        }
        if (op_has(op, TRAIT_FOLDS_BOUNDS)) {
            struct element one = element_of_real(1);
            cr_expect(dim_is_known(element_apply(op, DTYPE_I64, one, one).integer), "%s of bounds",
                      op_type(op));
        }
    }
}

Test(op_table, views_are_followed_without_a_fault)
{
    FAIL_IF_RAISED();
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++) {
        struct value *x = build_filled(&builder, DTYPE_I64, INTS(1), 1);
        struct shape shape = value_shape(x);
        struct view view = view_of(&shape);
        if (op_has(op, TRAIT_VIEW))
            view_follow(&view, stage_finish(stage_least(op, x)));
    }
}

static bool are_letters(const char *letters)
{
    return *letters && strspn(letters, "Tt-") == strlen(letters);
}

Test(op_table, the_columns_of_a_row_agree)
{
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++) {
        const struct op_row *row = &op_rows[op];
        bool is_broadcast = row->family == FAMILY_BROADCAST || row->family == FAMILY_TEST;
        bool is_elementwise =
            is_broadcast || row->family == FAMILY_SAME || row->family == FAMILY_RETYPED;
#define EXPECT(condition) cr_expect(condition, "%s: %s", row->type, #condition)
        EXPECT(row->required_inputs <= row->most_inputs && row->most_outputs);
        EXPECT(are_letters(row->half.inputs));
        EXPECT(are_letters(row->half.outputs));
        EXPECT(!op_has(op, TRAIT_VARIADIC) || row->most_inputs == ANY_COUNT);
        EXPECT(!op_has(op, TRAIT_POINTWISE) || is_elementwise);
        EXPECT(!op_has(op, TRAIT_COMMUTES) ||
               (is_broadcast && row->required_inputs == 2 && row->most_inputs == 2));
        EXPECT(!op_has(op, TRAIT_RESHAPES) || op_has(op, TRAIT_VIEW));
        EXPECT(!op_has(op, TRAIT_VIEW) || row->half.kind == HALF_KIND_MOVES);
        EXPECT(!op_has(op, TRAIT_NEEDS_DIGITS) || row->half.kind == HALF_KIND_NONE);
        EXPECT(row->family != FAMILY_CONTROL || op_has(op, TRAIT_MAY_VARY));
        EXPECT(op_has(op, TRAIT_ATTENDS) == (row->bias_input != 0));
        EXPECT(!row->written[TARGET_ONNX] ||
               (!op_is_microsoft(op) && !op_has(op, TRAIT_NONSTANDARD)));
    }
}
