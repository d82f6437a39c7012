/*
 * Carries out the plan. No value changes its type: a half node gets new outputs, and the old ones
 * become Casts of those. What ends up unused is removed, and its recorded type goes with it.
 */
#include <math.h>

#include "optimizer/io/fields.h"
#include "optimizer/ir/edit.h"
#include "optimizer/passes/precision/float16/float16.h"

struct converter {
    struct halver *h;
    struct builder b;
    LIST(struct value *) originals; /* The float32 values that have a float16 form. */
};

static struct builder *builder_after(struct converter *c, const struct value *value)
{
    c->b.graph = value->graph;
    c->b.origin = value->producer;
    c->b.before = value->producer ? value->producer->next : value->graph->first;
    return &c->b;
}

static struct value *as_half_of(struct value *half, const struct value *wide)
{
    half->dtype = DTYPE_F16;
    half->rank = wide->rank;
    half->dims = wide->dims;
    return half;
}

static void note_original(struct converter *c, struct value *value)
{
    *LIST_PUSH(c->h->context->model->arena, &c->originals) = value;
}

static struct tensor *halved(struct arena *arena, const struct tensor *tensor, float floor)
{
    struct blob halves;
    blob_encode(arena, tensor->data, &formats[FORMAT_FLOAT16], floor, &halves);
    return tensor_create(arena, DTYPE_F16, tensor->dims, tensor->rank, halves);
}

static struct value *halve_constant(struct converter *c, struct value *value, float floor)
{
    note_original(c, value);
    return build_tensor_in(builder_after(c, value), value->graph,
                           halved(value->graph->model->arena, value->tensor, floor));
}

static struct value *cast_source(struct value *value)
{
    const struct node *cast = value_made_by(value, OP_CAST);
    return cast && node_input(cast, 0)->dtype ? node_input(cast, 0) : value;
}

static struct value *half_form(struct converter *c, struct value *value)
{
    struct value_plan *plan = plan_of(c->h, value);
    if (plan->half)
        return plan->half;
    if (value->tensor)
        return plan->half = halve_constant(c, value, -INFINITY);
    note_original(c, value);
    struct value *source = cast_source(value);
    if (source->dtype == DTYPE_F16)
        return plan->half = source;
    struct node *cast = STAGE(builder_after(c, value), OP_CAST, source);
    stage_int(cast, "to", DTYPE_F16);
    return plan->half = as_half_of(cast->outputs[0], value);
}

static bool was_halved(const struct converter *c, const struct value *value)
{
    return value->id < c->h->value_count && plan_of(c->h, value)->was_halved;
}

static bool is_half_port(const struct converter *c, const struct value *value)
{
    return value->id < c->h->value_count && plan_of(c->h, value)->is_half_port;
}

static bool may_be_below_floor(const struct converter *c, struct value *value)
{
    struct span span = plan_of(c->h, value)->span;
    if (value->tensor)
        return span.least < c->h->floor || span.has_minus_infinity;
    return !was_halved(c, value) && dtype_bits(cast_source(value)->dtype) > 8;
}

/* A computed mask overflows to minus infinity in its Cast, and a Max brings it back. */
static struct value *floored_form(struct converter *c, struct value *value)
{
    struct value_plan *plan = plan_of(c->h, value);
    if (plan->floored)
        return plan->floored;
    if (value->tensor)
        return plan->floored = halve_constant(c, value, c->h->floor);
    struct value *half = half_form(c, value);
    struct builder *b = builder_after(c, half);
    struct value *floor = build_scalar(b, DTYPE_F16, c->h->floor);
    return plan->floored = as_half_of(STAGE(b, OP_MAX, half, floor)->outputs[0], value);
}

static void halve_output(struct converter *c, struct value *value)
{
    struct node *cast = STAGE(builder_after(c, value), OP_CAST, value);
    struct value *half = as_half_of(cast->outputs[0], value);
    stage_int(cast, "to", DTYPE_F32);
    value_swap_producers(value, half);
    use_set(&cast->inputs[0], half);
    plan_of(c->h, value)->half = half;
    plan_of(c->h, value)->was_halved = true;
    note_original(c, value);
}

static void halve_fill(const struct halver *h, struct node *node)
{
    static const uint8_t zero[2];
    struct arena *arena = h->context->model->arena;
    const struct tensor *fill = form_fill(node);
    float floor = value_takes_floor(h, node->outputs[0]) ? h->floor : -INFINITY;
    struct nested *nested = NEW(arena, struct nested, 1);
    nested->field = ATTRIBUTE_TENSOR;
    nested->tensor = fill ? halved(arena, fill, floor)
                          : tensor_create(arena, DTYPE_F16, INTS(1), blob_of_bytes(zero, 2));
    node->attrs = NEW(arena, struct attr, 1);
    *node->attrs = (struct attr){.name = "value", .type = ATTR_TENSOR, .nested = nested};
}

static void halve_attributes(const struct halver *h, struct node *node)
{
    if (node->op == OP_CONSTANT_OF_SHAPE)
        halve_fill(h, node);
    struct attr *filter = (struct attr *)node_attr(node, "mask_filter_value", ATTR_FLOAT);
    if (filter && filter->real < h->floor) {
        filter->real = h->floor;
        filter->kept = (struct kept){0};
    }
}

static void halve_node(struct converter *c, struct node *node)
{
    if (half_form_of(node) != FORM_COUNT)
        target_note(c->h->context, node, half_form_of(node));
    for (size_t i = 0; i < node->input_count; i++) {
        struct value *input = node_input(node, i);
        if (!input_follows(node, i))
            continue;
        bool needs_floor = input_takes_floor(c->h, node, i) && may_be_below_floor(c, input);
        use_set(&node->inputs[i], needs_floor ? floored_form(c, input) : half_form(c, input));
    }
    halve_attributes(c->h, node);
    for (size_t i = 0; i < node->output_count; i++)
        if (output_follows(node, i))
            halve_output(c, node->outputs[i]);
    c->h->context->rewrites++;
}

/* A Cast or a Shape reads the value as it was computed. */
static void read_as_computed(struct converter *c, struct node *node)
{
    struct value *input = node_input(node, 0);
    if (input &&
        (was_halved(c, input) || (is_half_port(c, input) && plan_of(c->h, input)->is_half_input)))
        use_set(&node->inputs[0], plan_of(c->h, input)->half);
}

static void declare_half(struct converter *c, struct declaration *declared)
{
    declared->dtype = DTYPE_F16;
    declared->is_restated = true;
    c->h->context->rewrites++;
}

/* A new value takes the input's place and name, and the old one becomes its Cast. */
static void halve_input(struct converter *c, struct declaration *declared)
{
    struct value *wide = declared->value;
    struct value *half = as_half_of(value_create(wide->graph, wide->name), wide);
    struct builder *b = builder_after(c, wide);
    struct value_plan *plan = plan_of(c->h, wide);
    plan->half = half;
    /* A mask's fill has become minus infinity in the caller's hands. */
    if (value_takes_floor(c->h, wide)) {
        struct node *max = STAGE(b, OP_MAX, half, build_scalar(b, DTYPE_F16, c->h->floor));
        plan->half = plan->floored = as_half_of(max->outputs[0], wide);
    }
    struct node *cast = STAGE(b, OP_CAST, plan->half);
    stage_int(cast, "to", DTYPE_F32);
    cast->outputs[0]->producer = NULL;
    cast->outputs[0] = wide;
    wide->producer = cast;
    wide->name = NULL;
    wide->is_input = false;
    half->is_input = true;
    declared->value = half;
    plan->is_half_input = true;
    note_original(c, wide);
    declare_half(c, declared);
}

/* The output's name passes to its float16 form, which must be free to take it. */
static void halve_result(struct converter *c, struct graph *graph, size_t index)
{
    struct value *wide = graph->outputs[index].value;
    struct value *half = half_form(c, wide);
    if (wide->name && (half->name || !half->producer)) {
        struct node *copy = STAGE(builder_after(c, wide), OP_IDENTITY, half);
        half = plan_of(c->h, wide)->half = as_half_of(copy->outputs[0], wide);
    }
    if (wide->name)
        half->name = wide->name;
    wide->name = NULL;
    use_set(&graph->outputs[index], half);
    declare_half(c, &graph->declared_outputs.items[index]);
}

/* Inner values and weights keep their names, where the float32 form is gone. */
static void release_originals(struct converter *c)
{
    for (size_t i = 0; i < c->originals.count; i++)
        if (!c->originals.items[i]->dead)
            value_release(c->originals.items[i]);
    builder_commit(&c->b);
    for (size_t i = 0; i < c->originals.count; i++) {
        const struct value *value = c->originals.items[i];
        const struct value_plan *plan = plan_of(c->h, value);
        struct value *heir = plan->half ? plan->half : plan->floored;
        if (value->dead && !heir->name)
            heir->name = value->name;
    }
}

void convert_steps(struct halver *h)
{
    struct model *model = h->context->model;
    struct converter c = {.h = h, .b = {.context = h->context, .graph = model->graph}};
    struct graph *graph = model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++)
        if (is_half_port(&c, graph->inputs.items[i].value))
            halve_input(&c, &graph->inputs.items[i]);
    for (size_t i = 0; i < h->steps.count; i++) {
        const struct step *step = &h->steps.items[i];
        trap_poll(model->trap);
        if (step->width == WIDTH_HALF)
            halve_node(&c, step->node);
        else if (step->width == WIDTH_NONE)
            read_as_computed(&c, step->node);
    }
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        if (is_half_port(&c, graph->outputs[i].value))
            halve_result(&c, graph, i);
    release_originals(&c);
}
