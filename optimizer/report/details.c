#include "optimizer/report/details.h"

#include <inttypes.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "optimizer/shape/facts.h"

#define MAX_ATTRIBUTES 16
#define MAX_ITEMS 8
#define MAX_TEXT_BYTES 80
#define MAX_VALUES 16
#define MAX_NAMING_INPUTS 8
#define MAX_PORTS 256

/* Every reader of a value repeats its names, so a small file could give a very large block. */
#define ROOM_BYTES ((size_t)512 * 1024)
#define ITEM_BYTES 8

const struct attr *details_keep_attributes(struct arena *arena, const struct attr *attrs)
{
    struct attr *first = NULL, **end = &first;
    for (size_t count = 0; attrs && count < MAX_ATTRIBUTES; attrs = attrs->next, count++) {
        *end = arena_copy(arena, attrs, 1, sizeof *attrs);
        end = &(*end)->next;
    }
    *end = NULL;
    return first;
}

static const char *list_text(struct arena *arena, const struct attr *attr)
{
    const char *text = "";
    for (size_t i = 0; i < attr->count && i < MAX_ITEMS; i++) {
        const char *comma = i ? ", " : "";
        text = attr->type == ATTR_INTS
                   ? arena_printf(arena, "%s%s%" PRId64, text, comma, attr->ints[i])
                   : arena_printf(arena, "%s%s%g", text, comma, (double)attr->floats[i]);
    }
    return arena_printf(arena, "[%s%s]", text, attr->count > MAX_ITEMS ? ", ..." : "");
}

static const char *attribute_text(struct arena *arena, const struct attr *attr)
{
    switch (attr->type) {
    case ATTR_FLOAT:
        return arena_printf(arena, "%g", (double)attr->real);
    case ATTR_INT:
        return arena_printf(arena, "%" PRId64, attr->integer);
    case ATTR_STRING:
        return arena_printf(arena, "%.*s", (int)smaller(attr->count, MAX_TEXT_BYTES),
                            attr->text ? attr->text : "");
    case ATTR_FLOATS:
    case ATTR_INTS:
        return list_text(arena, attr);
    case ATTR_TENSOR:
        return "(a tensor)";
    case ATTR_GRAPH:
        return "(a graph)";
    default:
        return "(not shown)";
    }
}

static const char *short_name(struct arena *arena, const char *name)
{
    return arena_printf(arena, "%.160s", name ? name : "");
}

struct details details_begin(struct model *model)
{
    struct details details = {.model = model, .room_bytes = ROOM_BYTES};
    const struct graph *graph = model->graph;
    for (size_t i = 0; i < graph->inputs.count && i < MAX_NAMING_INPUTS; i++) {
        const struct declaration *input = &graph->inputs.items[i];
        for (int axis = 0; input->value && input->rank <= MAX_RANK && axis < input->rank; axis++) {
            const char *symbol = input->dims[axis].symbol;
            if (symbol)
                *LIST_PUSH(model->scratch, &details.axes) =
                    (struct named_axis){input->value, axis, short_name(model->arena, symbol)};
        }
    }
    return details;
}

/* `text` is NULL for a number. */
static void charge(struct details *details, const char *text)
{
    details->room_bytes -= smaller(details->room_bytes, ITEM_BYTES + (text ? strlen(text) : 0));
}

void details_add_attributes(struct details *details, const struct attr *attrs,
                            struct drawn_node *drawn)
{
    struct arena *arena = details->model->arena;
    for (; attrs && details->room_bytes; attrs = attrs->next) {
        struct drawn_attribute shown = {short_name(arena, attrs->name),
                                        attribute_text(arena, attrs)};
        *LIST_PUSH(arena, &drawn->attributes) = shown;
        charge(details, shown.name);
        charge(details, shown.value);
    }
}

/* A dim that varies takes the name of an input's axis that it equals. */
static struct port_dim inferred_dim(const struct details *details, struct dim dim)
{
    int64_t size = 0;
    if (dim_constant(dim, &size))
        return (struct port_dim){size, NULL};
    for (size_t i = 0; i < details->axes.count; i++) {
        const struct named_axis *named = &details->axes.items[i];
        if (dim_named_alike(dim, value_dim(named->input, named->axis)))
            return (struct port_dim){-1, named->name};
    }
    return (struct port_dim){-1, NULL};
}

static void add_value(struct details *details, const struct value *value, struct ports *ports)
{
    if (!value || ports->count == MAX_VALUES || !details->room_bytes)
        return;
    struct arena *arena = details->model->arena;
    const struct tensor *tensor = value_tensor(value);
    struct port port = {
        .name = short_name(arena, value->name),
        .type = dtype_name(tensor ? tensor->dtype : value->dtype),
        .has_shape = tensor ? tensor->rank <= MAX_RANK : value->rank != RANK_UNKNOWN,
    };
    int rank = tensor && port.has_shape ? (int)tensor->rank : value->rank;
    for (int axis = 0; port.has_shape && axis < rank; axis++) {
        struct dim dim = tensor ? dim_of(tensor->dims[axis]) : value_dim(value, axis);
        struct port_dim shown = inferred_dim(details, dim);
        *LIST_PUSH(arena, &port.dims) = shown;
        charge(details, shown.symbol);
    }
    charge(details, port.name);
    charge(details, port.type);
    ports->items[ports->count++] = port;
}

void details_add_values(struct details *details, const struct node *node, struct drawn_node *drawn)
{
    struct model *model = details->model;
    trap_poll(model->trap);
    if (model->dims)
        dims_enter(model->dims, node->graph, false);
    drawn->reads.items = NEW(model->arena, struct port, smaller(node->input_count, MAX_VALUES));
    drawn->writes.items = NEW(model->arena, struct port, smaller(node->output_count, MAX_VALUES));
    for (size_t i = 0; i < node->input_count; i++)
        add_value(details, node->inputs[i].value, &drawn->reads);
    for (size_t i = 0; i < node->output_count; i++)
        add_value(details, node->outputs[i], &drawn->writes);
}

static struct port declared_port(struct arena *arena, const struct declaration *declaration)
{
    struct port port = {
        .name = short_name(arena, declaration->name),
        .type = dtype_name(declaration->dtype),
        .has_shape = declaration->has_shape && declaration->rank != RANK_UNKNOWN &&
                     declaration->rank <= MAX_RANK,
    };
    for (int axis = 0; port.has_shape && axis < declaration->rank; axis++) {
        struct declared_dim dim = declaration->dims[axis];
        struct port_dim shown = {dim.size, dim.symbol ? short_name(arena, dim.symbol) : NULL};
        *LIST_PUSH(arena, &port.dims) = shown;
    }
    return port;
}

struct interface_report details_of_interface(struct model *model)
{
    struct arena *arena = model->arena;
    const struct graph *graph = model->graph;
    struct interface_report found = {
        .inputs.items = NEW(arena, struct port, smaller(graph->inputs.count, MAX_PORTS)),
        .outputs.items = NEW(arena, struct port, smaller(graph->declared_outputs.count, MAX_PORTS)),
    };
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct declaration *input = &graph->inputs.items[i];
        if (!input->value || input->value->dead || input->value->tensor)
            continue;
        if (found.inputs.count < MAX_PORTS)
            found.inputs.items[found.inputs.count++] = declared_port(arena, input);
        else
            found.left_out++;
    }
    found.outputs.count = smaller(graph->declared_outputs.count, MAX_PORTS);
    found.left_out += graph->declared_outputs.count - found.outputs.count;
    for (size_t i = 0; i < found.outputs.count; i++)
        found.outputs.items[i] = declared_port(arena, &graph->declared_outputs.items[i]);
    return found;
}
