#include "optimizer/driver/inlining.h"

#include <string.h>

#include "optimizer/driver/rounds.h"
#include "optimizer/io/functions.h"
#include "optimizer/opset/raise.h"
#include "optimizer/passes/simplify/inline_functions.h"

struct trial {
    struct trap trap;
    struct arena arena, scratch;
    struct model model;
    struct request request;
    struct report report;
};

/* The job has opened every data file already, and its caller expects to be asked only once. */
static enum status share_data_file(void *job_model, const char *location, int *fd,
                                   struct error *err)
{
    const struct model *model = job_model;
    const struct blob *file = table_get_text(&model->functions->reader->data_files, location);
    if (!file || file->fd < 0)
        return error_set(err, STATUS_MISSING_DATA, "the data file '%s' is missing", location);
    *fd = file->fd;
    return STATUS_OK;
}

static bool run_trapped(struct trial *trial, const struct calls *choice)
{
    if (setjmp(trial->trap.jump))
        return false;
    model_read(&trial->model, &trial->request);
    struct calls *calls = calls_find(&trial->model);
    for (size_t i = 0; i < calls->all.count; i++)
        calls->all.items[i].is_chosen = choice->all.items[i].is_chosen;
    rounds_run(&trial->model, &trial->request, &trial->report);
    return true;
}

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
    struct trial *trial = NEW(model->arena, struct trial, 1);
    trial->trap = *model->trap;
    trial->request = *request;
    trial->report.options = request->options;
    trial->request.progress = NULL;
    /* Both runs of a job with samples must choose alike. */
    trial->request.probes = false;
    trial->request.statistics = NULL;
    trial->request.open_data = share_data_file;
    trial->request.context = model;
    arena_init(&trial->arena, &trial->trap, model->arena->budget);
    arena_init(&trial->scratch, &trial->trap, model->arena->budget);
    trial->model =
        (struct model){.trap = &trial->trap, .arena = &trial->arena, .scratch = &trial->scratch};

    int64_t fusions = run_trapped(trial, model->calls) ? 0 : -1;
    for (size_t i = 0; fusions >= 0 && i < pass_count(); i++)
        fusions += pass_at(i)->operators ? (int64_t)trial->report.counters[i] : 0;
    for (size_t i = 0; fusions >= 0 && rewritten && i < model->calls->all.count; i++)
        rewritten[i] = was_rewritten(&trial->model.calls->all.items[i]);
    if (fusions < 0)
        model->calls->failure = trial->trap.error.message;
    arena_fini(&trial->scratch);
    arena_fini(&trial->arena);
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
