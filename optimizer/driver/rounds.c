#include "optimizer/driver/rounds.h"

#include "optimizer/driver/idle.h"
#include "optimizer/interface/interface.h"
#include "optimizer/ir/names.h"
#include "optimizer/ir/order.h"
#include "optimizer/ir/validate.h"
#include "optimizer/opset/raise.h"
#include "optimizer/opset/reviewed.h"
#include "optimizer/passes/catalogue.h"
#include "optimizer/passes/detours/detours.h"
#include "optimizer/passes/precision/quantize/planned.h"
#include "optimizer/passes/precision/statistics.h"
#include "optimizer/passes/simplify/freeze_initializers.h"
#include "optimizer/shape/redeclare.h"
#include "optimizer/shape/stated.h"
#include "optimizer/target/target.h"

/* Both are far above what real models need. They bound the time for one that never settles. */
#define MAX_ROUNDS 8
#define MAX_REPEATS 8

struct rounds {
    struct model *model;
    const struct request *request;
    struct report *report;
    unsigned runs;
    bool settled, waiting; /* As in a pass's context. */
    uint64_t version;      /* Changes with the model, or with what is known about it. */
    uint64_t unfinished;   /* The passes that were still rewriting when a cap stopped them. */
    struct reason hold;    /* Why passes did not run. */
    struct remarks remarks;
    struct statistics statistics;
    struct {
        unsigned last_run;
        uint64_t idle_at;    /* The version at which it last found nothing to do. */
        uint64_t changed_to; /* The version that its last rewrite made. */
        struct table memory;
    } passes[PASS_COUNT_MAX];
};

static bool is_selected(const struct options *options, size_t index)
{
    return options->passes & PASS_BIT(index);
}

static bool is_usable(const struct options *options, size_t index)
{
    return pass_at(index)->usable_on & TARGET_BIT(options->target);
}

static void restore_order(struct model *model, const char *pass)
{
    FOR_EACH_GRAPH (graph, model)
        if (graph_sort(graph))
            trap_raise(model->trap, STATUS_INTERNAL, "a fault in onnxfuse: %s made a cycle", pass);
#ifdef CHECK_PASSES
    model_validate(model, pass);
#endif
}

static struct context context_for(struct rounds *p, size_t index)
{
    return (struct context){.model = p->model,
                            .request = p->request,
                            .options = &p->request->options,
                            .statistics = &p->statistics,
                            .remarks = &p->remarks,
                            .pass = index,
                            .run = ++p->runs,
                            .memory = &p->passes[index].memory,
                            .settled = p->settled};
}

static void run_pass(struct rounds *p, size_t index)
{
    const struct pass *pass = catalogue_at(index);
    const struct request *request = p->request;
    struct context context = context_for(p, index);
    if (request->progress)
        request->progress(request->context, pass->info.name, index, pass_count());
    if (pass->run)
        pass->run(&context);
    else
        rules_run(&context, pass->rules);
    p->passes[index].last_run = context.run;
    p->waiting |= context.waiting;
    if (!context.rewrites) {
        p->passes[index].idle_at = p->version;
        return;
    }
    p->passes[index].changed_to = ++p->version;
    p->model->changed = true;
    p->report->counters[index] += context.rewrites;
    p->report->exact &= !pass->info.lossy;
    p->report->quantized |= pass->info.quantizes;
    restore_order(p->model, pass->info.name);
}

static uint64_t passes_busy_since(const struct rounds *p, uint64_t version)
{
    uint64_t busy = 0;
    for (size_t i = 0; i < pass_count(); i++)
        if (p->passes[i].changed_to > version)
            busy |= PASS_BIT(i);
    return busy;
}

/* Returns the passes that rewrote in the last repeat: none, unless the cap ended it. */
static uint64_t settle_stage(struct rounds *p, enum stage stage)
{
    const struct options *options = &p->request->options;
    uint64_t version = 0;
    for (int repeat = 0; repeat < MAX_REPEATS && version != p->version; repeat++) {
        version = p->version;
        for (size_t i = 0; i < pass_count(); i++)
            if (catalogue_at(i)->stage == stage && is_selected(options, i) &&
                is_usable(options, i) && p->passes[i].idle_at != p->version)
                run_pass(p, i);
    }
    return passes_busy_since(p, version);
}

/* A stage that reaches its cap has changed the model, so the next round takes it up again. */
static void settle(struct rounds *p)
{
    uint64_t version = 0;
    for (int round = 0; round < MAX_ROUNDS && version != p->version; round++) {
        model_infer(p->model);
        version = ++p->version;
        for (enum stage stage = STAGE_SIMPLIFY + 1; stage <= STAGE_LOSSY; stage++) {
            settle_stage(p, STAGE_SIMPLIFY);
            settle_stage(p, stage);
        }
    }
    p->unfinished = passes_busy_since(p, version);
}

static void run_stage_once(struct rounds *p, enum stage stage)
{
    const struct options *options = &p->request->options;
    for (size_t i = 0; i < pass_count(); i++)
        if (catalogue_at(i)->stage == stage && is_selected(options, i) && is_usable(options, i))
            run_pass(p, i);
}

static void run_precision(struct rounds *p)
{
    const struct options *options = &p->request->options;
    for (size_t i = 0; i < pass_count(); i++) {
        if (!catalogue_at(i)->prepare || !is_selected(options, i) || !is_usable(options, i))
            continue;
        struct context context = context_for(p, i);
        catalogue_at(i)->prepare(&context);
    }
    struct context of_no_pass = context_for(p, 0);
    statistics_close(&of_no_pass);
    if (!p->request->probes)
        run_stage_once(p, STAGE_PRECISION);
}

/* The runtime may infer that rank from the very nodes that a pass would replace. */
static bool may_rewrite(struct rounds *p)
{
    const struct value *output = model_find_unstated_rank(p->model);
    if (!output)
        return true;
    return decline(&p->hold, WHY_SHAPE,
                   "the rank of %.100s cannot be proved, and a Scan needs it to run; declare its "
                   "shape in the Scan's body",
                   value_label(output));
}

static void run_stages(struct rounds *p)
{
    if (!opsets_are_reviewed(p->model, &p->hold)) {
        if (opset_is_to_change(p->model, &p->request->options))
            trap_raise(p->model->trap, STATUS_CANNOT_CONVERT, "the opset cannot be changed: %s",
                       p->hold.message);
        if (options_change_interface(&p->request->options))
            trap_raise(p->model->trap, STATUS_CANNOT_CONVERT,
                       "the inputs and outputs cannot be changed: %s", p->hold.message);
        return;
    }
    inputs_fix_sizes(p->model, p->report);
    run_stage_once(p, STAGE_OPENING);
    outputs_keep(p->model, p->report);
    opset_raise(p->model, &p->request->options);
    sizes_check(p->model, &p->request->options);
    outputs_keep_token(p->model, p->report);
    if (!p->request->options.passes || !may_rewrite(p))
        return;
    settle(p);
    p->settled = true;
    if (p->waiting)
        settle(p);
    uint64_t version = p->version;
    run_stage_once(p, STAGE_ROWS);
    if (version != p->version)
        settle(p);
    if (p->request->options.assumptions || p->request->only_digests)
        p->report->digest = model_digest(p->model);
    if (!p->request->only_digests)
        run_precision(p);
}

/* What the detours add is simplified now, so that a second run finds nothing to do. */
static void make_loadable(struct rounds *p)
{
    if (!take_detours(p->model, &p->request->options))
        return;
    restore_order(p->model, "a detour around the runtime's faults");
    p->version++;
    if (!p->hold.given)
        p->unfinished |= settle_stage(p, STAGE_SIMPLIFY);
}

/* For a selected pass that never ran. */
static struct decline explain_idle_pass(const struct rounds *p, size_t index)
{
    const struct options *options = &p->request->options;
    struct arena *arena = p->model->arena;
    if (is_usable(options, index))
        return (struct decline){index, "", p->hold.code,
                                arena_printf(arena, "%s", p->hold.message)};
    return (struct decline){index, "", WHY_TARGET,
                            arena_printf(arena, "target %s has no operator for this pass",
                                         target_name(options->target))};
}

static struct decline explain_unfinished_pass(const struct rounds *p, size_t index)
{
    return (struct decline){index, "", WHY_UNEXPECTED_OP,
                            arena_printf(p->model->arena,
                                         "%s was still rewriting when the run reached its limit of "
                                         "rounds; optimizing the result again may find more",
                                         pass_at(index)->name)};
}

static void gather_declines(struct rounds *p)
{
    const struct options *options = &p->request->options;
    struct arena *arena = p->model->arena;
    LIST(struct decline) declines = {0};
    /* It explains many of the others, and a summary shows only the first few. */
    struct decline advice;
    if (!p->hold.given && advise_freezing(p->model, options, &advice))
        *LIST_PUSH(arena, &declines) = advice;
    for (size_t i = 0; i < pass_count(); i++) {
        if (is_selected(options, i) && !p->passes[i].last_run)
            *LIST_PUSH(arena, &declines) = explain_idle_pass(p, i);
        else if (is_selected(options, i) && explain_missing_pass(p->model, options, i, &advice))
            *LIST_PUSH(arena, &declines) = advice;
        if (p->unfinished & PASS_BIT(i))
            *LIST_PUSH(arena, &declines) = explain_unfinished_pass(p, i);
    }
    FOR_EACH_GRAPH (graph, p->model) {
        FOR_EACH_NODE (node, graph) {
            for (struct note *note = node->notes; note; note = note->next) {
                note->decline.node = node_label(note->at);
                if (note->run == p->passes[note->decline.pass].last_run)
                    *LIST_PUSH(arena, &declines) = note->decline;
            }
        }
    }
    for (size_t i = 0; i < p->remarks.list.count; i++)
        *LIST_PUSH(arena, &declines) = p->remarks.list.items[i];
    p->report->declines = declines.items;
    p->report->decline_count = declines.count;
}

void rounds_run(struct model *model, const struct request *request, struct report *report)
{
    struct rounds rounds = {.model = model, .request = request, .report = report, .version = 1};
    report->exact = true;
    if ((request->options.passes || options_change_interface(&request->options)) &&
        model->trainable)
        trap_raise(model->trap, STATUS_INVALID_MODEL,
                   "the model has training_info, whose graphs may read or change any value; export "
                   "it for inference");
    run_stages(&rounds);
    if (request->only_digests)
        return;
    if (request->is_draft && !request->probes)
        planned_unname(model);
    if (model->changed) {
        make_loadable(&rounds);
        model_settle_names(model);
        model_redeclare(model);
        sizes_declare(model, &request->options);
    }
    model_validate(model, "the last pass");
    if (request->probes)
        report->probes = statistics_probes(&rounds.statistics, model->arena);
    else
        gather_declines(&rounds);
    if (request->options.plan.precisions_at)
        planned_report(model, report);
    report->runtime = model_release(model);
}
