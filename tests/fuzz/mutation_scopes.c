/* Moves a node into a branch or a local function, and changes what a function takes and gives. */
#include "optimizer/base/dtype.h"
#include "tests/fuzz/mutation.h"

#define LIBRARY "lib"

/* A copy whose results have new names. The node itself is left with only its name and results. */
static Onnx__NodeProto *move_out(struct mutation *m, Onnx__NodeProto *node, text type,
                                 const char *domain)
{
    Onnx__NodeProto *inner = arena_copy(m->arena, node, 1, sizeof *node);
    inner->n_output = 0;
    while (inner->n_output < node->n_output)
        APPEND(m, inner, output, new_name(m));
    node->op_type = type;
    node->domain = text_of(domain);
    node->has_domain = true;
    node->n_input = node->n_attribute = 0;
    return inner;
}

static void add_branch(struct mutation *m, Onnx__NodeProto *node, const char *name,
                       Onnx__GraphProto *body)
{
    Onnx__AttributeProto *branch = new_message(m, &onnx__attribute_proto__descriptor);
    branch->has_name = branch->has_type = true;
    branch->name = text_of(name);
    branch->type = ATTRIBUTE_TYPE(GRAPH);
    branch->g = body;
    APPEND(m, node, attribute, branch);
}

static text any_condition(struct mutation *m)
{
    Onnx__TensorProto *tensor = new_message(m, &onnx__tensor_proto__descriptor);
    tensor->has_name = tensor->has_data_type = true;
    tensor->name = new_name(m);
    tensor->data_type = DTYPE_BOOL;
    APPEND(m, tensor, int32_data, one_in(m, 2));
    APPEND(m, m->model->graph, initializer, tensor);
    if (one_in(m, 2))
        APPEND(m, m->model->graph, input, any_declaration(m, tensor->name));
    return tensor->name;
}

static void move_into_branches(struct mutation *m, Onnx__NodeProto *node)
{
    Onnx__NodeProto *inner = move_out(m, node, text_of("If"), "");
    Onnx__GraphProto *body = new_message(m, &onnx__graph_proto__descriptor);
    APPEND(m, body, node, inner);
    for (size_t i = 0; i < inner->n_output; i++) {
        APPEND(m, body, output, any_declaration(m, inner->output[i]));
        body->output[i]->type = NULL;
    }
    APPEND(m, node, input, any_condition(m));
    add_branch(m, node, "then_branch", body);
    add_branch(m, node, "else_branch", body);
}

/* The body refers to the attribute, which becomes the call's or a default. */
static Onnx__AttributeProto *pass_in(struct mutation *m, Onnx__AttributeProto *attribute,
                                     Onnx__NodeProto *call, Onnx__FunctionProto *function)
{
    if (one_in(m, 2))
        APPEND(m, call, attribute, attribute);
    else
        APPEND(m, function, attribute_proto, attribute);
    Onnx__AttributeProto *reference = new_message(m, &onnx__attribute_proto__descriptor);
    reference->has_name = reference->has_ref_attr_name = reference->has_type = true;
    reference->name = reference->ref_attr_name = attribute->name;
    reference->type = attribute->type;
    return reference;
}

static void move_into_function(struct mutation *m, Onnx__NodeProto *node)
{
    import_domain(m, LIBRARY);
    Onnx__NodeProto *inner = move_out(m, node, new_name(m), LIBRARY);
    Onnx__FunctionProto *function = new_message(m, &onnx__function_proto__descriptor);
    function->has_name = function->has_domain = true;
    function->name = node->op_type;
    function->domain = node->domain;
    function->opset_import = m->model->opset_import;
    function->n_opset_import = m->model->n_opset_import;
    function->output = arena_copy(m->arena, inner->output, inner->n_output, sizeof(text));
    function->n_output = inner->n_output;
    for (size_t i = 0; i < inner->n_input; i++) {
        APPEND(m, node, input, inner->input[i]);
        inner->input[i] = new_name(m);
        APPEND(m, function, input, inner->input[i]);
    }
    for (size_t i = 0; i < inner->n_attribute; i++)
        if (one_in(m, 2))
            inner->attribute[i] = pass_in(m, inner->attribute[i], node, function);
    APPEND(m, function, node, inner);
    APPEND(m, m->model, functions, function);
}

static void change_signature(struct mutation *m, Onnx__FunctionProto *function)
{
    text *names = one_in(m, 2) ? function->input : function->output;
    size_t count = names == function->input ? function->n_input : function->n_output;
    text name = count && !one_in(m, 6) ? names[below(m, count)] : text_of("");
    size_t lot = below(m, 6);
    if (lot < 1)
        DROP_ANY(m, function, input);
    else if (lot < 2)
        DROP_ANY(m, function, output);
    else if (lot < 3)
        APPEND(m, function, input, name);
    else if (lot < 5 || !function->n_output)
        APPEND(m, function, output, name);
    else
        function->output[0] = name;
}

void change_scope(struct mutation *m)
{
    struct site site = ANY_ITEM(m, m->sites);
    if (m->model->n_functions && one_in(m, 3))
        change_signature(m, m->model->functions[below(m, m->model->n_functions)]);
    else if (site.in_function || one_in(m, 2))
        move_into_function(m, site.graph->node[site.index]);
    else
        move_into_branches(m, site.graph->node[site.index]);
}
