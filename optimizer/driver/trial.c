#include "optimizer/driver/trial.h"

#include <string.h>

#include "optimizer/driver/rounds.h"
#include "optimizer/io/reader.h"
#include "optimizer/passes/simplify/inline_functions.h"

/* The job has opened every data file already, and its caller expects to be asked only once. */
static enum status share_data_file(void *job_model, const char *location, int *fd,
                                   struct error *err)
{
    const struct model *model = job_model;
    const struct blob *file = table_get_text(&model->reader->data_files, location);
    if (!file || file->fd < 0)
        return error_set(err, STATUS_MISSING_DATA, "the data file '%s' is missing", location);
    *fd = file->fd;
    return STATUS_OK;
}

/* Once the job has raised the opset, it has inlined every call and lists none. */
static void copy_choice(struct model *model, const struct calls *choice)
{
    struct calls *calls = choice ? calls_find(model) : NULL;
    for (size_t i = 0; calls && i < calls->all.count; i++)
        calls->all.items[i].is_chosen = i >= choice->all.count || choice->all.items[i].is_chosen;
}

static bool run_trapped(struct trial *trial, const struct calls *choice)
{
    if (setjmp(trial->trap.jump))
        return false;
    model_read(&trial->model, &trial->request);
    copy_choice(&trial->model, choice);
    rounds_run(&trial->model, &trial->request, &trial->report);
    return true;
}

struct trial *trial_run(struct model *model, const struct request *request)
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
    trial->succeeded = run_trapped(trial, model->calls);
    /* The machine's trouble says nothing of the choice, and must not change the result. */
    const struct error *failure = &trial->trap.error;
    if (!trial->succeeded &&
        (failure->status == STATUS_IO || strcmp(failure->message, NO_MEMORY_MESSAGE) == 0)) {
        trial_fini(trial);
        trap_raise(model->trap, failure->status, "%s", failure->message);
    }
    return trial;
}

void trial_fini(struct trial *trial)
{
    arena_fini(&trial->scratch);
    arena_fini(&trial->arena);
}
