#include "optimizer/driver/inlining.h"

#include <string.h>

#include "optimizer/driver/trial.h"
#include "optimizer/opset/raise.h"
#include "optimizer/passes/simplify/inline_functions.h"

static bool was_rewritten(const struct call *call)
{
    for (size_t i = 0; i < call->made.count; i++)
        if (call->made.items[i]->dead)
            return true;
    return false;
}

/*
 * The number of fusions with the calls that are chosen now, or -1 if the trial fails. If
 * `rewritten` is given, it says for each call whether a pass took a node of its body.
 */
static int64_t count_fusions(struct model *model, const struct request *request, bool *rewritten)
{
    struct trial *trial = trial_run(model, request);
    int64_t fusions = trial->succeeded ? 0 : -1;
    for (size_t i = 0; fusions >= 0 && i < pass_count(); i++)
        fusions += pass_at(i)->operators ? (int64_t)trial->report.counters[i] : 0;
    for (size_t i = 0; fusions >= 0 && rewritten && i < model->calls->all.count; i++)
        rewritten[i] = was_rewritten(&trial->model.calls->all.items[i]);
    if (fusions < 0)
        model->calls->failure = trial->trap.error.message;
    trial_fini(trial);
    return fusions;
}

static void choose_each(struct calls *calls, bool is_chosen)
{
    for (size_t i = 0; i < calls->all.count; i++)
        calls->all.items[i].is_chosen = is_chosen;
}

void inlining_choose(struct model *model, const struct request *request)
{
    if (!model->functions || !(request->options.passes & PASS_BIT(pass_index("inline_functions"))))
        return;
    struct calls *calls = calls_find(model);
    const struct options *options = &request->options;
    if (!calls->all.count || opset_is_to_change(model, options) ||
        passes_quantize(options->passes, options->target)) {
        choose_each(calls, true);
        return;
    }
    bool *rewritten = NEW(model->arena, bool, calls->all.count);
    int64_t with_none = count_fusions(model, request, NULL);
    choose_each(calls, true);
    int64_t with_all = count_fusions(model, request, rewritten);
    if (with_all <= with_none) {
        choose_each(calls, false);
        return;
    }
    for (size_t i = 0; i < calls->all.count; i++)
        calls->all.items[i].is_chosen = rewritten[i];
    /* A call that no pass touches may still hide a shape that a fusion needs. */
    if (memchr(rewritten, false, calls->all.count) &&
        count_fusions(model, request, NULL) < with_all)
        choose_each(calls, true);
}
