#include "optimizer/driver/idle.h"

#include <string.h>

#include "optimizer/driver/trial.h"
#include "optimizer/interface/wording.h"
#include "optimizer/passes/catalogue.h"

/* Where the pass lists the operator, or SIZE_MAX. */
static size_t place_in(struct arena *arena, size_t pass, enum op op)
{
    if (!pass_at(pass)->operators)
        return SIZE_MAX;
    const char *list = arena_printf(arena, " %s ", pass_at(pass)->operators);
    const char *domain = op_is_microsoft(op) ? MICROSOFT_DOMAIN "." : "";
    const char *found = strstr(list, arena_printf(arena, " %s%s ", domain, op_type(op)));
    return found ? (size_t)(found - list) : SIZE_MAX;
}

/* A pass lists its own operators before those that later passes make of them. */
static uint64_t writer_before(struct arena *arena, size_t pass, enum op op)
{
    uint64_t writer = 0;
    size_t earliest = SIZE_MAX;
    for (size_t other = 0; other < pass; other++) {
        size_t place = place_in(arena, other, op);
        writer = place < earliest ? PASS_BIT(other) : writer;
        earliest = place < earliest ? place : earliest;
    }
    return writer;
}

/* The passes before `pass` that write an operator which the pattern needs and the model lacks. */
static uint64_t suppliers(struct model *model, size_t pass, const struct pattern *pattern)
{
    uint64_t found = 0;
    bool is_there = false;
    for (size_t i = 0; pattern->kind == PATTERN_OP && i < MAX_ALTERNATIVES && pattern->ops[i];
         i++) {
        is_there |= model->has_had[pattern->ops[i]];
        found |= writer_before(model->scratch, pass, pattern->ops[i]);
    }
    found = is_there ? 0 : found;
    for (size_t i = 0; i < pattern->child_count; i++)
        found |= suppliers(model, pass, pattern->children[i]);
    return found;
}

static bool has_its_operators(struct model *model, size_t pass)
{
    for (enum op op = OP_UNKNOWN + 1; op < OP_COUNT; op++)
        if (model->has_had[op] && place_in(model->scratch, pass, op) != SIZE_MAX)
            return true;
    return false;
}

/* None, if one of its rules could match as the model is. */
static uint64_t needed_passes(struct model *model, size_t pass)
{
    uint64_t needed = 0;
    for (const struct rule *rule = catalogue_at(pass)->rules; rule && rule->pattern; rule++) {
        struct names names = {0};
        uint64_t found =
            suppliers(model, pass, pattern_parse(model->scratch, rule->pattern, &names));
        if (!found)
            return 0;
        needed |= found;
    }
    return needed && !has_its_operators(model, pass) ? needed : 0;
}

static const char *pass_names(struct arena *arena, uint64_t passes, const char *between)
{
    const char *names = "";
    for (size_t i = 0; i < pass_count(); i++)
        if (passes & PASS_BIT(i))
            names = arena_printf(arena, "%s%s%s", names, *names ? between : "", pass_at(i)->name);
    return names;
}

static uint64_t usable_passes(enum target target)
{
    uint64_t usable = 0;
    for (size_t i = 0; i < pass_count(); i++)
        usable |= pass_at(i)->usable_on & TARGET_BIT(target) ? PASS_BIT(i) : 0;
    return usable;
}

bool explain_missing_pass(struct model *model, const struct options *options, size_t pass,
                          struct decline *decline)
{
    uint64_t defaults = pass_defaults(options->target);
    if (!(defaults & ~options->passes))
        return false;
    struct arena_mark mark = arena_mark(model->scratch);
    uint64_t needed = needed_passes(model, pass) & usable_passes(options->target);
    arena_rewind(model->scratch, mark);
    /* In a list that starts from `default`, nobody has asked for this pass by its name. */
    bool is_named =
        2 * __builtin_popcountll(defaults & options->passes) < __builtin_popcountll(defaults);
    uint64_t missing = needed & ~options->passes;
    if (!missing || (!is_named && (needed & options->passes || !(needed & defaults))))
        return false;
    *decline = (struct decline){
        pass, "", WHY_NEEDS_ASSUMPTION,
        arena_printf(model->arena, "it works on what %s writes, which is not among the passes",
                     pass_names(model->arena, missing, " or "))};
    return true;
}

static uint64_t stir(uint64_t digest, uint64_t number)
{
    return (digest ^ number) * UINT64_C(0x100000001b3);
}

uint64_t model_digest(struct model *model)
{
    uint64_t digest = 1;
    FOR_EACH_GRAPH (graph, model) {
        FOR_EACH_NODE (node, graph) {
            digest = stir(digest, node->op);
            for (size_t i = 0; i < node->input_count; i++)
                digest = stir(digest, node_input(node, i) ? i : SIZE_MAX);
            for (const struct attr *attr = node->attrs; attr; attr = attr->next)
                digest =
                    stir(digest, attr->type == ATTR_INT ? (uint64_t)attr->integer : attr->type);
        }
    }
    return digest;
}

/* One that is idle stays out of the later trials, so that of two which serve alike one is named. */
static void note_idle_assumptions(struct model *model, const struct request *request,
                                  struct report *report)
{
    struct request *without = arena_copy(model->arena, request, 1, sizeof *request);
    without->only_digests = true;
    for (enum assumption each = 0; each < ASSUMPTION_COUNT; each++) {
        if (!(request->options.assumptions & ASSUMPTION_BIT(each)))
            continue;
        without->options.assumptions &= ~ASSUMPTION_BIT(each);
        struct trial *trial = trial_run(model, without);
        bool is_idle = trial->succeeded && trial->report.digest == report->digest;
        trial_fini(trial);
        if (is_idle)
            report_note(report, model->arena, "assume",
                        arena_printf(model->arena, "%s changed nothing, so you need not promise it",
                                     assumption_name(each)));
        else
            without->options.assumptions |= ASSUMPTION_BIT(each);
    }
}

static void note_missing_defaults(struct model *model, struct report *report)
{
    const struct options *options = &report->options;
    uint64_t lossy = 0;
    uint64_t fusions = 0;
    for (size_t i = 0; i < pass_count(); i++) {
        lossy |= pass_at(i)->lossy ? PASS_BIT(i) : 0;
        fusions |= pass_at(i)->operators ? PASS_BIT(i) : 0;
    }
    lossy &= options->passes;
    if (lossy && !(fusions & pass_defaults(options->target) & options->passes))
        report_note(
            report, model->arena, "passes",
            arena_printf(model->arena,
                         "no fusion ran, as the list lacks default; default,%s runs them too",
                         pass_names(model->arena, lossy, ",")));
}

void note_idle_options(struct model *model, const struct request *request, struct report *report)
{
    if (request->probes || request->is_draft)
        return;
    note_missing_defaults(model, report);
    note_idle_assumptions(model, request, report);
}
