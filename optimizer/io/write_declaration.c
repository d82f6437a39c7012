/* A restated declaration is copied field by field, so that denotations and the like survive. */
#include "optimizer/io/write_declaration.h"

/* The messages on the way from a declaration down to a dim, and the field that leads on in each. */
enum level { IN_DECLARATION, IN_TYPE, IN_TENSOR, IN_SHAPE, IN_DIM };
static const uint32_t way_down[] = {DECLARATION_TYPE, TYPE_TENSOR, TENSOR_TYPE_SHAPE, SHAPE_DIM};

struct copy {
    struct encoder *out;
    const struct declaration *declaration;
    int axis;
    bool has_tensor_type;
};

static void put_size_or_name(struct encoder *e, struct declared_dim dim)
{
    if (dim.size >= 0)
        put_integer(e, DIM_VALUE, dim.size);
    else
        put_text(e, DIM_PARAM, dim.symbol);
}

static void put_new_shape(struct encoder *e, const struct declaration *declaration)
{
    struct opening shape = open_message(e, TENSOR_TYPE_SHAPE);
    for (int axis = 0; axis < declaration->rank; axis++) {
        struct opening dim = open_message(e, SHAPE_DIM);
        put_size_or_name(e, declaration->dims[axis]);
        close_message(e, dim);
    }
    close_message(e, shape);
}

/* Protobuf merges a message that is given twice, so only the first gets these. */
static void open_tensor_type(struct copy *c)
{
    if (c->has_tensor_type)
        return;
    c->has_tensor_type = true;
    if (c->declaration->dtype != DTYPE_UNKNOWN)
        put_integer(c->out, TENSOR_TYPE_ELEMENT, c->declaration->dtype);
    if (c->declaration->has_new_shape)
        put_new_shape(c->out, c->declaration);
}

static bool is_replaced(const struct copy *c, enum level level, const struct field *field)
{
    if (level == IN_DIM)
        return field->number == DIM_VALUE || field->number == DIM_PARAM;
    return level == IN_TENSOR &&
           ((field->number == TENSOR_TYPE_ELEMENT && c->declaration->dtype != DTYPE_UNKNOWN) ||
            (field->number == TENSOR_TYPE_SHAPE && c->declaration->has_new_shape));
}

static void copy_message(struct copy *c, enum level level, struct range message)
{
    struct encoder *e = c->out;
    if (level == IN_TENSOR)
        open_tensor_type(c);
    if (level == IN_DIM && c->axis < c->declaration->rank)
        put_size_or_name(e, c->declaration->dims[c->axis++]);
    for (struct field field; wire_next(&e->wire, &message, &field);) {
        if (is_replaced(c, level, &field))
            continue;
        if (level == IN_DIM || field_of_bytes(&field) != way_down[level]) {
            put_blob(e, blob_of_file(e->model->fd, field.start, field.body.end - field.start));
            continue;
        }
        struct opening opening = open_message(e, field.number);
        copy_message(c, level + 1, field.body);
        close_message(e, opening);
    }
}

static void put_restated(struct encoder *e, const struct declaration *declaration)
{
    struct copy copy = {.out = e, .declaration = declaration};
    for (const struct extent *at = declaration->kept.first; at; at = at->next)
        copy_message(&copy, IN_DECLARATION, (struct range){at->offset, at->offset + at->size});
    if (copy.has_tensor_type)
        return;
    struct opening type = open_message(e, DECLARATION_TYPE);
    struct opening tensor = open_message(e, TYPE_TENSOR);
    open_tensor_type(&copy);
    close_message(e, tensor);
    close_message(e, type);
}

static void put_declaration(struct encoder *e, uint32_t field,
                            const struct declaration *declaration, const struct value *value)
{
    struct opening opening = open_message(e, field);
    put_text(e, DECLARATION_NAME, value ? value->name : declaration->name);
    if (declaration->is_restated)
        put_restated(e, declaration);
    else
        put_kept(e, &declaration->kept);
    close_message(e, opening);
}

void put_declarations(struct encoder *e, const struct graph *graph)
{
    for (size_t i = 0; i < graph->inputs.count; i++)
        put_declaration(e, GRAPH_INPUT, &graph->inputs.items[i], graph->inputs.items[i].value);
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        put_declaration(e, GRAPH_OUTPUT, &graph->declared_outputs.items[i],
                        graph->outputs[i].value);
    for (size_t i = 0; i < graph->hints.count; i++)
        put_declaration(e, GRAPH_VALUE_INFO, &graph->hints.items[i], graph->hints.items[i].value);
}
