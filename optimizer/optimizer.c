#include "optimizer/optimizer.h"

#include <stdlib.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "optimizer/driver/idle.h"
#include "optimizer/driver/inlining.h"
#include "optimizer/driver/rounds.h"
#include "optimizer/interface/wording.h"
#include "optimizer/io/reader.h"
#include "optimizer/io/writer.h"
#include "optimizer/report/census.h"
#include "optimizer/report/describe.h"
#include "optimizer/report/repeated_block.h"

struct result {
    struct request request;
    struct trap trap;
    struct budget budget;
    struct arena arena, scratch;
    struct model model;
    struct plan plans[RESULT_DATA + 1];
    int spill_fd;
    struct report report;
    struct inspection inspection;
};

typedef void (*work_fn)(struct result *job);

/* The milliseconds since the last call. */
static double lap_ms(double *last_s)
{
    double before_s = *last_s;
    *last_s = monotonic_s();
    return (*last_s - before_s) * 1e3;
}

static void make_weights(struct result *job)
{
    if (job->request.open_spill)
        plans_spill(job->plans, COUNT_OF(job->plans), &job->request, &job->spill_fd);
    for (size_t i = 0; i < COUNT_OF(job->plans); i++)
        plan_stage_pending(&job->plans[i]);
}

static void optimize_model(struct result *job)
{
    struct model *model = &job->model;
    struct report *report = &job->report;
    const struct tuning_plan *plan = &job->request.options.plan;
    double clock_s = monotonic_s();
    model_read(model, &job->request);
    report->before = census_take(model, model->file_size + model->data_bytes);
    const struct wiring *wiring = wiring_take(model);
    report->read_ms = lap_ms(&clock_s);
    inlining_choose(model, &job->request);
    rounds_run(model, &job->request, report);
    note_idle_options(model, &job->request, report);
    if (job->request.options.samples && !job->request.probes && !job->request.statistics)
        report_note(report, model->arena, "samples",
                    *plan->text && !plan->is_calibrated
                        ? "they were not used, as the plan was made without them"
                        : "they were not used, as no selected pass had a value to measure");
    report->passes_ms = lap_ms(&clock_s);
    model_plan(model, &job->request, &job->plans[RESULT_MODEL], &job->plans[RESULT_DATA]);
    report->after =
        census_take(model, job->plans[RESULT_MODEL].size + job->plans[RESULT_DATA].size);
    report->block = repeated_block_find(model, wiring);
    report->plan_ms = lap_ms(&clock_s);
    make_weights(job);
}

static void inspect_model(struct result *job)
{
    model_describe(&job->model, &job->request, &job->inspection);
}

static enum status run_trapped(work_fn work, struct result *job)
{
    if (setjmp(job->trap.jump))
        return job->trap.error.status;
    work(job);
    return STATUS_OK;
}

static enum status run_job(work_fn work, const struct request *request, struct result **result,
                           struct error *err)
{
    struct result *job = calloc(1, sizeof *job);
    *result = NULL;
    if (!job)
        return error_no_memory(err);
    job->request = *request;
    job->spill_fd = -1;
    job->report.options = request->options;
    job->trap.cancel = request->cancel;
    trap_set_time_limit(&job->trap, request->limits.time_ms);
    job->budget.limit_bytes =
        request->limits.memory_bytes ? request->limits.memory_bytes : DEFAULT_MEMORY_LIMIT_BYTES;
    arena_init(&job->arena, &job->trap, &job->budget);
    arena_init(&job->scratch, &job->trap, &job->budget);
    job->model = (struct model){.trap = &job->trap, .arena = &job->arena, .scratch = &job->scratch};

    enum status status = run_trapped(work, job);
    arena_fini(&job->scratch);
    if (status) {
        *err = job->trap.error;
        result_destroy(job);
        return status;
    }
    *result = job;
    return STATUS_OK;
}

enum status optimize(const struct request *request, struct result **result, struct error *err)
{
    return run_job(optimize_model, request, result, err);
}

enum status inspect(const struct request *request, struct result **result, struct error *err)
{
    return run_job(inspect_model, request, result, err);
}

const struct inspection *result_inspection(const struct result *result)
{
    return &result->inspection;
}

const struct report *result_report(const struct result *result)
{
    return &result->report;
}

uint64_t result_size(const struct result *result, enum result_file file)
{
    return result->plans[file].size;
}

enum status result_read(const struct result *result, enum result_file file, uint64_t offset,
                        void *buffer, size_t size, struct error *err)
{
    return plan_read(&result->plans[file], offset, buffer, size, err);
}

enum status result_write(const struct result *result, enum result_file file, int fd,
                         struct error *err)
{
    return plan_write(&result->plans[file], fd, &result->request, err);
}

void result_destroy(struct result *result)
{
    if (!result)
        return;
    if (result->spill_fd >= 0)
        close(result->spill_fd);
    arena_fini(&result->arena);
    free(result);
}
