/*
 * The option `shapes`. A size that is given for an input also fixes the like-named axes of the
 * inputs that are not given.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "optimizer/interface/interface.h"
#include "optimizer/interface/wording.h"
#include "optimizer/shape/facts.h"
#include "optimizer/shape/stale.h"

struct wish {
    const char *text, *name;
    LIST(int64_t) sizes;
};

/* What is asked of the axes that have one name. */
struct named_axis {
    const struct wish *source; /* NULL if nothing is. */
    int64_t size;
    bool is_by_name;
    bool is_disputed; /* Two inputs are given different sizes there. */
};

struct fixing {
    struct model *model;
    const struct options *options;
    struct table axes, inputs, wishes; /* By the name of a dim, and twice by that of an input. */
    struct listing axis_names, input_names;
    bool has_fixed;
};

#define REFUSE(f, ...)                                                                             \
    trap_raise((f)->model->trap, STATUS_INVALID_OPTION, "\"shapes\" " __VA_ARGS__)

static struct wish *read_wish(struct arena *arena, const char *text)
{
    struct wish *wish = NEW(arena, struct wish, 1);
    char *at = strrchr(text, '=');
    wish->text = text;
    wish->name = arena_text(arena, text, (size_t)(at - text));
    while (*at)
        *LIST_PUSH(arena, &wish->sizes) = strtoll(at + 1, &at, 10);
    return wish;
}

static void list_names(struct fixing *f)
{
    struct graph *graph = f->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        struct declaration *input = &graph->inputs.items[i];
        table_set_text(&f->inputs, input->name, input);
        listing_add(&f->input_names, input->name);
        for (int axis = 0; axis < input->rank; axis++) {
            const char *symbol = input->dims[axis].symbol;
            trap_poll(f->model->trap);
            if (!symbol || table_get_text(&f->axes, symbol))
                continue;
            table_set_text(&f->axes, symbol, NEW(f->model->arena, struct named_axis, 1));
            listing_add(&f->axis_names, symbol);
        }
    }
}

static void ask_of_axes(struct fixing *f, const char *symbol, struct named_axis asked)
{
    struct named_axis *named = table_get_text(&f->axes, symbol);
    if (!named->source) {
        *named = asked;
        return;
    }
    if (named->size != asked.size && (named->is_by_name || asked.is_by_name))
        REFUSE(f, "gives the dim %.100s two sizes, in %.150s and in %.150s", symbol,
               named->source->text, asked.source->text);
    if (named->is_disputed && asked.is_by_name)
        REFUSE(f, "has %.150s, but gives inputs different sizes for that dim", asked.source->text);
    named->is_disputed |= named->size != asked.size;
    named->is_by_name |= asked.is_by_name;
}

static void ask_of_input(struct fixing *f, struct declaration *input, struct wish *wish)
{
    if (input->dtype == DTYPE_UNKNOWN)
        REFUSE(f, "has %.150s, but that input is not a tensor", wish->text);
    if (input->has_shape && (size_t)input->rank != wish->sizes.count)
        REFUSE(f, "has %.150s, but that input has rank %d", wish->text, input->rank);
    table_set_text(&f->wishes, input->name, wish);
    for (int axis = 0; axis < input->rank; axis++) {
        struct declared_dim dim = input->dims[axis];
        int64_t size = wish->sizes.items[axis];
        if (dim.size >= 0 && dim.size != size)
            REFUSE(f, "has %.150s, but the model fixes axis %d of that input at %" PRId64,
                   wish->text, axis, dim.size);
        if (dim.symbol)
            ask_of_axes(f, dim.symbol, (struct named_axis){.source = wish, .size = size});
    }
}

/* Returns false if the name is unknown. */
static bool take_wish(struct fixing *f, struct wish *wish)
{
    struct declaration *input = table_get_text(&f->inputs, wish->name);
    bool is_axis = table_get_text(&f->axes, wish->name) != NULL;
    if (is_axis && wish->sizes.count == 1)
        ask_of_axes(
            f, wish->name,
            (struct named_axis){.source = wish, .size = wish->sizes.items[0], .is_by_name = true});
    else if (input)
        ask_of_input(f, input, wish);
    else if (is_axis)
        REFUSE(f, "has %.150s, but that is a dim, which takes one size", wish->text);
    return input || is_axis;
}

static void fix_axis(struct fixing *f, struct declaration *input, int axis, int64_t size)
{
    const struct tensor *fallback = input->value->tensor;
    const char *symbol = input->dims[axis].symbol;
    if (fallback && (fallback->rank != (size_t)input->rank || fallback->dims[axis] != size))
        REFUSE(f, "sets axis %d of %.100s to %" PRId64 ", which that input's default does not fit",
               axis, input->name, size);
    if (size > 1 && f->options->assumptions & ASSUMPTION_BIT(ASSUME_BATCH_1) && !axis && symbol &&
        strcasestr(symbol, "batch"))
        REFUSE(f, "sets %.100s to %" PRId64 ", but \"assume\" has batch_1", symbol, size);
    input->dims[axis] = (struct declared_dim){size, NULL};
    input->is_restated = f->has_fixed = true;
}

static void fix_whole_input(struct fixing *f, struct declaration *input, const struct wish *wish)
{
    bool is_new = !input->has_shape;
    if (is_new) {
        input->rank = (int)wish->sizes.count;
        input->dims = NEW(f->model->arena, struct declared_dim, wish->sizes.count);
        input->has_shape = input->has_new_shape = true;
    }
    for (int axis = 0; axis < input->rank; axis++)
        if (is_new || input->dims[axis].size < 0)
            fix_axis(f, input, axis, wish->sizes.items[axis]);
}

static void fix_named_axes(struct fixing *f, struct declaration *input)
{
    for (int axis = 0; axis < input->rank; axis++) {
        const char *symbol = input->dims[axis].symbol;
        const struct named_axis *named = symbol ? table_get_text(&f->axes, symbol) : NULL;
        if (named && named->is_disputed)
            REFUSE(f, "gives inputs different sizes for the dim %.100s, so it must give %.100s too",
                   symbol, input->name);
        if (named && named->source)
            fix_axis(f, input, axis, named->size);
    }
}

void inputs_fix_sizes(struct model *model, struct report *report)
{
    if (!*report->options.shapes)
        return;
    struct arena *arena = model->arena;
    struct fixing f = {.model = model,
                       .options = &report->options,
                       .axes.arena = arena,
                       .inputs.arena = arena,
                       .wishes.arena = arena};
    list_names(&f);
    for (const char *text = report->options.shapes; *text; text += strlen(text) + 1) {
        struct wish *wish = read_wish(arena, text);
        if (!take_wish(&f, wish))
            REFUSE(&f, "names \"%.64s\", which is no input or dim of one; dims: %s; inputs: %s",
                   wish->name, listing_text(&f.axis_names, arena),
                   listing_text(&f.input_names, arena));
    }
    for (size_t i = 0; i < model->graph->inputs.count; i++) {
        struct declaration *input = &model->graph->inputs.items[i];
        const struct wish *wish = table_get_text(&f.wishes, input->name);
        if (wish)
            fix_whole_input(&f, input, wish);
        else
            fix_named_axes(&f, input);
    }
    model->changed |= f.has_fixed;
    if (!f.has_fixed)
        report_note(report, arena, "shapes", "the model has these sizes already");
}

static void declare_constants(struct declaration *declared, const struct value *value)
{
    trap_poll(value->graph->model->trap);
    for (int axis = 0; axis < declared->rank && declared->rank == value->rank; axis++) {
        int64_t size = 0;
        if (declared->dims[axis].size < 0 && dim_constant(value_dim(value, axis), &size)) {
            declared->dims[axis] = (struct declared_dim){size, NULL};
            declared->is_restated = true;
        }
    }
}

void sizes_declare(struct model *model, const struct options *options)
{
    if (!*options->shapes)
        return;
    struct graph *graph = model->graph;
    dims_enter(model->dims, graph, false);
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        struct declaration *declared = &graph->declared_outputs.items[i];
        const struct value *output = graph->outputs[i].value;
        if (!declared->has_shape && declared->dtype != DTYPE_UNKNOWN && output->rank >= 0)
            declaration_take_rank(declared, output);
        declare_constants(declared, output);
    }
    for (size_t i = 0; i < graph->hints.count; i++)
        if (graph->hints.items[i].value)
            declare_constants(&graph->hints.items[i], graph->hints.items[i].value);
}
