/* The option `token`: a Slice before each output of tokens, which sink_slices may then move up. */
#include "optimizer/interface/interface.h"
#include "optimizer/interface/sequences.h"
#include "optimizer/interface/wording.h"
#include "optimizer/ir/edit.h"
#include "optimizer/rewrite/builder.h"
#include "optimizer/shape/stale.h"

const char *token_name(enum kept_token token)
{
    static const char *const names[TOKEN_COUNT] = {"", "first", "last"};
    return names[token];
}

static bool has_rank_3(const struct declaration *declared, const struct value *output)
{
    return (output->rank == RANK_UNKNOWN ? declared->rank : output->rank) == 3;
}

static bool has_one_token(const struct declaration *declared, const struct value *output)
{
    struct dim length = value_dim(output, 1);
    return dim_at_most(length, dim_of(1)) ||
           (length.terms && declared->rank == 3 && declared->dims[1].size == 1 &&
            value_made_by(output, OP_SLICE));
}

/* The Slice takes over the name. Nodes that read the output go on reading all of it. */
static void cut(struct value *whole, const struct options *options)
{
    struct context context = {.model = whole->graph->model, .options = options};
    struct builder b = {.context = &context, .graph = whole->graph};
    struct value *column = options->token == TOKEN_FIRST ? build_slice(&b, whole, 1, 0, 1)
                                                         : build_slice(&b, whole, 1, -1, INT64_MAX);
    column->name = whole->name;
    whole->name = NULL;
    for (struct use *use = whole->uses, *next = NULL; use; use = next) {
        next = use->next;
        if (use->node || use->graph != whole->graph)
            continue;
        struct declaration *declared =
            &use->graph->declared_outputs.items[use - use->graph->outputs];
        use_set(use, column);
        if (declared->rank != 3)
            declaration_take_rank(declared, whole);
        declared->dims[1] = (struct declared_dim){1, NULL};
        declared->is_restated = true;
    }
    builder_commit(&b);
    context.model->changed = true;
}

static const char *why_whole(const struct declaration *declared, const struct value *output)
{
    if (!output->producer || output->pinned || !output->graph->model->opset)
        return "its name cannot pass to a Slice";
    return why_no_sequence(declared, output);
}

static _Noreturn void refuse(struct model *model, const char *first_reason)
{
    trap_raise(model->trap, STATUS_INVALID_OPTION,
               "\"token\" needs an output of shape [batch, sequence, width], but %s",
               first_reason ? first_reason : "no output has three axes");
}

void outputs_keep_token(struct model *model, struct report *report)
{
    if (!report->options.token)
        return;
    model_infer(model);
    struct graph *graph = model->graph;
    uint32_t old_ids = model->value_ids;
    const char *first_reason = NULL;
    bool is_met = false;
    for (size_t i = 0; i < graph->declared_outputs.count; i++) {
        const struct declaration *declared = &graph->declared_outputs.items[i];
        struct value *output = graph->outputs[i].value;
        /* An output that is listed twice is cut once. */
        if (output->id >= old_ids || !has_rank_3(declared, output))
            continue;
        bool is_short = has_one_token(declared, output);
        const char *why = is_short ? "it has one token already" : why_whole(declared, output);
        is_met |= is_short || !why;
        if (!why) {
            cut(output, &report->options);
            continue;
        }
        why = arena_printf(model->arena, "%.200s stays whole, as %s", declared->name, why);
        report_note(report, model->arena, "token", why);
        first_reason = first_reason ? first_reason : why;
    }
    if (!is_met)
        refuse(model, first_reason);
}
