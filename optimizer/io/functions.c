#include "optimizer/io/functions.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/io/external.h"

/* Calls within calls multiply, and each copy of a body repeats its constants. */
#define EXPANSION_ALLOWANCE_BYTES ((uint64_t)32 << 20)

static const char *key_of(struct arena *arena, const char *domain, const char *name,
                          const char *overload)
{
    return arena_printf(arena, "%zu %zu %s%s%s", strlen(domain), strlen(name), domain, name,
                        overload);
}

static struct functions *functions_of(struct reader *reader)
{
    struct model *model = reader->model;
    if (!model->functions) {
        model->functions = NEW(model->arena, struct functions, 1);
        model->functions->reader = reader;
        model->functions->by_name.arena = model->arena;
    }
    return model->functions;
}

static void read_default(struct reader *reader, struct function *function, struct range message)
{
    struct attr *attr = read_attr(reader, NULL, message, 0);
    if (!attr)
        return;
    attr->next = function->defaults;
    function->defaults = attr;
}

void read_function(struct reader *reader, const struct field *whole)
{
    struct wire *wire = &reader->wire;
    struct arena *arena = reader->model->arena;
    struct function *function = NEW(arena, struct function, 1);
    *function = (struct function){.name = "", .domain = "", .field = *whole};
    const char *overload = "";
    struct range message = whole->body;
    for (struct field field; wire_next(wire, &message, &field);) {
        uint32_t number = field_of_bytes(&field);
        if (number == FUNCTION_NAME)
            function->name = wire_name(wire, &field);
        else if (number == FUNCTION_DOMAIN)
            function->domain = wire_name(wire, &field);
        else if (number == FUNCTION_OVERLOAD)
            overload = wire_name(wire, &field);
        else if (number == FUNCTION_INPUT)
            *LIST_PUSH(arena, &function->inputs) = wire_name(wire, &field);
        else if (number == FUNCTION_OUTPUT)
            *LIST_PUSH(arena, &function->outputs) = wire_name(wire, &field);
        else if (number == FUNCTION_OPSET)
            *LIST_PUSH(arena, &function->imports) = read_import(reader, &field);
        else if (number == FUNCTION_DEFAULT)
            read_default(reader, function, field.body);
    }
    reader->model->redefined[op_find(function->domain, function->name)] = true;
    refuse_external_in_function(reader, whole->body, function->name);

    struct functions *functions = functions_of(reader);
    const char *key = key_of(arena, function->domain, function->name, overload);
    function->is_defined_twice = table_get_text(&functions->by_name, key) != NULL;
    table_set_text(&functions->by_name, key, function);
    *LIST_PUSH(arena, &functions->all) = function;
}

static const char *overload_of(struct wire *wire, const struct node *node)
{
    const char *overload = "";
    for (const struct extent *extent = node->kept.first; extent; extent = extent->next) {
        struct range rest = {extent->offset, extent->offset + extent->size};
        for (struct field field; wire_next(wire, &rest, &field);)
            if (field_of_bytes(&field) == NODE_OVERLOAD)
                overload = wire_name(wire, &field);
    }
    return overload;
}

const struct function *function_called_by(const struct node *node)
{
    struct model *model = node->graph->model;
    if (!model->functions || node->op != OP_UNKNOWN)
        return NULL;
    const char *overload = overload_of(&model->functions->reader->wire, node);
    struct arena_mark mark = arena_mark(model->scratch);
    const struct function *function = table_get_text(
        &model->functions->by_name,
        key_of(model->scratch, node->domain ? node->domain : "", node->type, overload));
    arena_rewind(model->scratch, mark);
    return function;
}

/* Whether the writer can spell the attribute under another name. */
static bool can_be_renamed(const struct attr *attr)
{
    if (attr->type == ATTR_TENSOR)
        return attr->nested && attr->nested->tensor;
    if (attr->type == ATTR_STRING)
        return !attr->nested && strlen(attr->text) == attr->count;
    return !attr->nested && attr->type >= ATTR_FLOAT && attr->type <= ATTR_INTS &&
           attr->type != ATTR_GRAPH;
}

static bool all_can_be_renamed(struct trap *trap, const struct attr *attr)
{
    for (; attr && can_be_renamed(attr); attr = attr->next)
        trap_poll(trap);
    return !attr;
}

const char *function_obstacle(const struct function *function, const struct node *call)
{
    struct model *model = call->graph->model;
    if (domain_is_default(function->domain) || !strcmp(function->domain, MICROSOFT_DOMAIN) ||
        !strncmp(function->domain, "ai.onnx.", strlen("ai.onnx.")))
        return "is in a domain where the runtime may have an operator of that name";
    if (function->is_defined_twice)
        return "is defined twice";
    if (call->input_count > function->inputs.count ||
        call->output_count > function->outputs.count || call->is_sharded)
        return "is called with more inputs or outputs than it has, or on several devices";
    if (!all_can_be_renamed(model->trap, call->attrs) ||
        !all_can_be_renamed(model->trap, function->defaults))
        return "takes an attribute that is no number, text, tensor or list of numbers";
    for (size_t i = 0; i < function->imports.count; i++) {
        const struct import *own = &function->imports.items[i];
        const struct import *models = model_import(model, own->domain);
        trap_poll(model->trap);
        if (models && models->version != own->version)
            return "imports another opset than the model";
    }
    return NULL;
}

static const struct attr *find_attr(struct trap *trap, const struct attr *attr, const char *name)
{
    for (; attr && strcmp(attr->name, name) != 0; attr = attr->next)
        trap_poll(trap);
    return attr;
}

struct attr *function_argument(const struct reader *reader, const char *name, const char *reference)
{
    struct model *model = reader->model;
    const struct attr *given = find_attr(model->trap, reader->call->attrs, reference);
    if (!given)
        given = find_attr(model->trap, reader->function->defaults, reference);
    if (!given)
        return NULL;
    model->functions->expanded_bytes +=
        given->nested ? given->nested->tensor->data.size : given->count;
    struct attr *attr = arena_copy(model->arena, given, 1, sizeof *given);
    attr->name = name;
    attr->kept = (struct kept){0};
    attr->next = NULL;
    return attr;
}

static void charge_expansion(struct model *model, const struct function *function)
{
    uint64_t limit = EXPANSION_ALLOWANCE_BYTES + model->file_size;
    model->functions->expanded_bytes += function->field.body.end - function->field.start;
    if (model->functions->expanded_bytes > limit)
        trap_raise(model->trap, STATUS_LIMIT,
                   "the calls of local functions expand to more than %" PRIu64 " bytes", limit);
}

static void read_body(struct reader *reader, const struct function *function, struct graph *body)
{
    struct model *model = reader->model;
    unsigned depth = 0;
    for (const struct graph *at = graph_parent(body); at->owner; at = graph_parent(at))
        depth++;
    struct range message = function->field.body;
    for (struct field field; wire_next(&reader->wire, &message, &field);) {
        struct arena_mark mark = arena_mark(model->scratch);
        if (field_of_bytes(&field) == FUNCTION_NODE)
            read_node(reader, body, field.body, depth);
        arena_rewind(model->scratch, mark);
    }
}

/* Such a value must keep its name, which two copies of a body cannot both do. */
static void refuse_pinned_names(const struct function *function, const struct graph *body)
{
    for (const struct graph *graph = body; graph; graph = graph->next) {
        bool pins = graph->annotated.count > 0;
        for (size_t i = 0; i < graph->initializers.count; i++)
            pins |= graph->initializers.items[i]->pinned;
        FOR_EACH_NODE (node, graph)
            pins |= node->is_sharded;
        if (pins)
            trap_raise(body->model->trap, STATUS_CANNOT_CONVERT,
                       "function '%s' has sparse, annotated or sharded values", function->name);
    }
}

struct graph *function_expand(const struct function *function, struct node *call,
                              struct value **results)
{
    struct model *model = call->graph->model;
    struct reader *reader = model->functions->reader;
    charge_expansion(model, function);
    for (size_t i = 0; i < function->imports.count; i++) {
        const struct import *own = &function->imports.items[i];
        if (!model_import(model, own->domain))
            model_add_import(model, (struct import){own->domain, own->version, .is_new = true});
    }
    struct graph *body = graph_create(model, call);
    reader->call = call;
    reader->function = function;
    read_body(reader, function, body);
    reader->call = NULL;
    refuse_pinned_names(function, body);
    function_link(function, body, results);
    return body;
}
