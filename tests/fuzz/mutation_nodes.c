/* Changes what a node is, and how it is wired. */
#include <string.h>

#include "optimizer/ops/op.h"
#include "tests/fuzz/mutation.h"

static bool says(text a, const char *b)
{
    return a.len == strlen(b) && (!a.len || !memcmp(a.data, b, a.len));
}

static enum op op_called(text type)
{
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++)
        if (says(type, op_type(op)))
            return op;
    return OP_UNKNOWN + 1;
}

static enum op any_op(struct mutation *m)
{
    static const char *const looked_into[] = {
        "Add",      "Cast",    "Concat",    "ConstantOfShape", "Div",     "Expand", "Gather",
        "Identity", "MatMul",  "Mul",       "Range",           "Reshape", "Shape",  "Slice",
        "Split",    "Squeeze", "Transpose", "Unsqueeze",       "Where"};
    return one_in(m, 2) ? (enum op)(1 + below(m, OP_COUNT - 1))
                        : op_called(text_of(ANY_OF(m, looked_into)));
}

/* Mostly one that the node may read; sometimes one from anywhere, which makes cycles. */
static text earlier_value(struct mutation *m, struct site site)
{
    const Onnx__GraphProto *graph = site.graph;
    size_t lot = below(m, 12);
    if (lot < 2 && graph->n_input)
        return graph->input[below(m, graph->n_input)]->name;
    if (lot < 4 && graph->n_initializer)
        return graph->initializer[below(m, graph->n_initializer)]->name;
    if (lot == 4)
        site = ANY_ITEM(m, m->sites);
    const Onnx__NodeProto *node = site.graph->node[below(m, site.index)];
    if (site.index && node->n_output)
        return node->output[below(m, node->n_output)];
    return node->n_input ? node->input[below(m, node->n_input)] : text_of("");
}

static text any_operand(struct mutation *m, struct site site)
{
    size_t lot = below(m, 12);
    if (lot < 1)
        return text_of("");
    if (lot < 6 || site.in_function)
        return earlier_value(m, site);
    text name = new_name(m);
    if (lot < 10)
        APPEND(m, site.graph, initializer, any_tensor(m, name));
    else
        APPEND(m, m->model->graph, input, any_declaration(m, name));
    return name;
}

static void add_attributes(struct mutation *m, Onnx__NodeProto *node, enum op op)
{
    const char *word = op_rows[op].attributes;
    if (*word == '*')
        word = "K N axis blocksize kv_num_heads num_heads q_num_heads qkv_hidden_sizes";
    while (*word) {
        size_t length = strcspn(word, " ");
        if (one_in(m, 2))
            APPEND(m, node, attribute, any_attribute(m, (text){length, (uint8_t *)word}));
        word += length + (word[length] == ' ');
    }
}

void import_domain(struct mutation *m, const char *domain)
{
    for (size_t i = 0; i < m->model->n_opset_import; i++)
        if (says(m->model->opset_import[i]->domain, domain))
            return;
    Onnx__OperatorSetIdProto *import = new_message(m, &onnx__operator_set_id_proto__descriptor);
    import->has_domain = import->has_version = true;
    import->domain = text_of(domain);
    import->version = 1;
    APPEND(m, m->model, opset_import, import);
}

static void become(struct mutation *m, struct site site, Onnx__NodeProto *node)
{
    enum op op = any_op(m);
    const struct op_row *row = &op_rows[op];
    const char *domain = op_is_microsoft(op) ? MICROSOFT_DOMAIN : "";
    node->op_type = text_of(row->type);
    node->domain = text_of(domain);
    node->has_op_type = node->has_domain = true;
    import_domain(m, domain);
    size_t most = row->most_inputs == ANY_COUNT ? 4 : row->most_inputs;
    size_t count = row->required_inputs + below(m, most - row->required_inputs + 1);
    while (node->n_input < count) {
        text operand = any_operand(m, site);
        APPEND(m, node, input, operand);
    }
    node->n_input = count;
    node->n_attribute = 0;
    add_attributes(m, node, op);
}

/* Puts a new node between `*operand` and the node that reads it. */
static void interpose(struct mutation *m, struct site site, text *operand)
{
    Onnx__NodeProto *node = new_message(m, &onnx__node_proto__descriptor);
    APPEND(m, node, input, *operand);
    *operand = new_name(m);
    APPEND(m, node, output, *operand);
    become(m, site, node);
    INSERT(m, site.graph, node, site.index, node);
}

/* The copy reads the original's result, or the same operands. */
static void repeat(struct mutation *m, struct site site, Onnx__NodeProto *node)
{
    Onnx__NodeProto *first = arena_copy(m->arena, node, 1, sizeof *node);
    first->input = arena_copy(m->arena, node->input, node->n_input, sizeof(text));
    first->n_output = 0;
    do
        APPEND(m, first, output, new_name(m));
    while (first->n_output < node->n_output);
    if (one_in(m, 3))
        APPEND(m, site.graph, output, any_declaration(m, first->output[0]));
    else
        node->input[0] = first->output[0];
    INSERT(m, site.graph, node, site.index, first);
}

static void change_inputs(struct mutation *m, struct site site, Onnx__NodeProto *node)
{
    text *operand = &node->input[below(m, node->n_input)], was = *operand;
    size_t lot = below(m, 12);
    if (lot < 4 && !site.in_function) {
        interpose(m, site, operand);
    } else if (lot < 5 && !site.in_function) {
        repeat(m, site, node);
    } else if (lot < 6) {
        *operand = node->input[0];
        node->input[0] = was;
    } else if (lot < 7) {
        DROP_ANY(m, node, input);
    } else {
        *operand = any_operand(m, site);
    }
}

static void change_outputs(struct mutation *m, struct site site, Onnx__NodeProto *node)
{
    size_t lot = below(m, 8), at = below(m, node->n_output);
    text name = node->n_output ? node->output[at] : new_name(m);
    if (lot < 2)
        APPEND(m, site.graph, output, any_declaration(m, name));
    else if (lot < 3)
        APPEND(m, site.graph, value_info, any_declaration(m, name));
    else if (lot < 4)
        DROP_ANY(m, site.graph, output);
    else if (lot < 5)
        DROP_ANY(m, node, output);
    else if (lot < 6)
        INSERT(m, node, output, at, one_in(m, 2) ? text_of("") : new_name(m));
    else
        APPEND(m, node, output, one_in(m, 4) ? text_of("") : new_name(m));
}

void change_node(struct mutation *m)
{
    struct site site = ANY_ITEM(m, m->sites);
    Onnx__NodeProto *node = site.graph->node[site.index];
    size_t lot = below(m, 16);
    if (lot < 8 && node->n_input) {
        change_inputs(m, site, node);
    } else if (lot < 9) {
        text operand = any_operand(m, site);
        APPEND(m, node, input, operand);
    } else if (lot < 11) {
        change_outputs(m, site, node);
    } else if (lot < 12) {
        DROP_ANY(m, node, attribute);
    } else if (lot < 13) {
        add_attributes(m, node, op_called(node->op_type));
    } else {
        become(m, site, node);
    }
}
