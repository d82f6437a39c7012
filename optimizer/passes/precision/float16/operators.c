/* Whether a node has a float16 form, and which of its inputs and outputs change with it. */
#include <string.h>

#include "optimizer/passes/precision/float16/float16.h"
#include "optimizer/target/target.h"

static char letter_at(const char *letters, size_t index)
{
    size_t last = strlen(letters) - 1;
    return letters[index < last ? index : last];
}

bool input_follows(const struct node *node, size_t index)
{
    return is_wide(node_input(node, index)) &&
           letter_at(op_rows[node->op].half.inputs, index) != '-';
}

bool output_follows(const struct node *node, size_t index)
{
    return is_wide(node_output(node, index)) &&
           letter_at(op_rows[node->op].half.outputs, index) != '-';
}

/* Ports are the inputs and then the outputs. One that is left out has a dash. */
static char port_at(const struct node *node, size_t port, struct value **value)
{
    const struct half_form *form = &op_rows[node->op].half;
    bool is_input = port < node->input_count;
    size_t index = is_input ? port : port - node->input_count;
    *value = is_input ? node_input(node, index) : node_output(node, index);
    return *value ? letter_at(is_input ? form->inputs : form->outputs, index) : '-';
}

void complete_types(const struct node *node)
{
    size_t ports = node->input_count + node->output_count;
    struct value *value = NULL;
    bool computes_wide = false;
    for (size_t i = 0; i < ports; i++)
        computes_wide |= port_at(node, i, &value) == 'T' && is_wide(value);
    for (size_t i = 0; computes_wide && i < ports; i++)
        if (port_at(node, i, &value) == 'T' && value->dtype == DTYPE_UNKNOWN)
            value->dtype = DTYPE_F32;
}

static bool attributes_allow_half(const struct node *node)
{
    /* The runtime's scatters refuse to reduce in float16. */
    return !strcmp(node_text(node, "reduction", "none"), "none") &&
           node_int(node, "stash_type", DTYPE_F32) == DTYPE_F32 &&
           !(node->op == OP_PAD && node_float(node, "value", 0) != 0);
}

enum form half_form_of(const struct node *node)
{
    if (node->op == OP_MS_SKIP_NORM || node->op == OP_MS_SKIP_SIMPLIFIED_NORM)
        return FORM_HALF_SKIP_NORM;
    bool has_groups = node_int(node, "q_num_heads", 0) != node_int(node, "kv_num_heads", 0);
    return node->op == OP_ATTENTION && has_groups && !node_input(node, 4)
               ? FORM_HALF_GROUPS_WITHOUT_PAST
               : FORM_COUNT;
}

bool can_halve(const struct context *context, const struct node *node, struct reason *why)
{
    bool has_wide = false;
    bool types_fit = true;
    for (size_t i = 0; i < node->input_count + node->output_count; i++) {
        struct value *value = NULL;
        char letter = port_at(node, i, &value);
        has_wide |= is_wide(value) && (letter == 'T' || node->op == OP_UNKNOWN);
        types_fit &= letter == '-' || is_wide(value) || (letter == 't' && value->dtype);
    }
    if (has_wide && node->op == OP_UNKNOWN)
        return decline(why, WHY_UNEXPECTED_OP, "no float16 form of this %s is known", node->type);
    if (!has_wide || !types_fit || node->is_sharded || !attributes_allow_half(node))
        return false;
    enum form form = half_form_of(node);
    if (form != FORM_COUNT && !target_takes(context, form, why))
        return false;
    /* Only the rows of fused operators list their types by target. */
    return !target_has(context, node->op) || target_runs(context, node->op, DTYPE_F16, why);
}

bool takes_either_width(const struct node *node)
{
    return !node->is_sharded && op_rows[node->op].half.kind == HALF_KIND_EITHER;
}

/* Such as positions times frequencies. It sums nothing, so it is a broadcast Mul in effect. */
static bool is_outer_product(const struct node *node)
{
    if (node->op == OP_MAT_MUL)
        return dim_is(value_dim(node_input(node, 0), -1), 1);
    return node->op == OP_EINSUM && node->input_count == 2 && node_output(node, 0) &&
           node_input(node, 0)->rank > 0 && node_input(node, 1)->rank > 0 &&
           node_output(node, 0)->rank == node_input(node, 0)->rank + node_input(node, 1)->rank;
}

bool form_contracts(const struct node *node)
{
    return op_rows[node->op].half.kind == HALF_KIND_CONTRACTS && !is_outer_product(node);
}

bool form_only_moves(const struct node *node)
{
    return op_rows[node->op].half.kind == HALF_KIND_MOVES && attributes_allow_half(node);
}

struct tensor *form_fill(const struct node *node)
{
    const struct attr *attr = node_attr(node, "value", ATTR_TENSOR);
    return attr && attr->nested ? attr->nested->tensor : NULL;
}
