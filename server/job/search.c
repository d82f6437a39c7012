#include "server/job/search.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "optimizer/base/clock.h"
#include "server/base/json_build.h"
#include "server/base/json_read.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/job/candidate.h"
#include "server/job/statistics.h"
#include "server/options/plan.h"
#include "server/report/tuning.h"
#include "server/runtime/tuner.h"

struct search {
    struct job *job;
    struct tuner tuner;
    struct candidate candidate;
    uint64_t done;
};

static enum status options_of_plan(const struct job *job, const char *plan, struct options *options,
                                   struct error *err)
{
    *options = job->options;
    options->max_drift = (struct amount){0};
    if (plan_apply(plan, options, err))
        return err->status;
    if (!options->plan.is_calibrated)
        options->samples = SAMPLES_NONE;
    return STATUS_OK;
}

/* Its weights lie in the spill file, and again in the workspace. */
static enum status check_room(const struct search *search, struct error *err)
{
    uint64_t limit = search->tuner.verifier->config->tune_disk_bytes;
    uint64_t needed = search->job->statistics.answers.probes.size_bytes +
                      2 * result_report(search->candidate.result)->after.size_bytes;
    if (needed <= limit)
        return STATUS_OK;
    return error_set(err, STATUS_LIMIT,
                     "it needs %" PRIu64 " bytes on disk, more than the limit tune_disk_bytes",
                     needed);
}

/* The orders `list`, `draft` and `make`. */
static enum status make(struct search *search, const char *order, json_t **made, struct error *err)
{
    struct job *job = search->job;
    struct candidate *candidate = &search->candidate;
    bool is_placed = strcmp(order, "list") != 0;
    candidate->spills = is_placed;
    candidate->is_draft = strcmp(order, "draft") == 0;
    candidate->spill_bytes = search->tuner.verifier->config->tune_disk_bytes;
    workspace_remove_result(&search->tuner.workspace);
    struct placed_model placed;
    bool has_failed =
        statistics_ensure(job, &candidate->options, candidate->deadline_s, err) ||
        candidate_make(job, candidate, err) ||
        (is_placed && (check_room(search, err) ||
                       workspace_place_result(&search->tuner.workspace, candidate->result,
                                              candidate->is_draft ? NULL : job->data_name,
                                              &job->data, &placed, err)));
    if (!has_failed)
        *made = tuner_describe(candidate->result, is_placed ? &placed : NULL);
    result_destroy(candidate->result);
    return has_failed ? err->status : STATUS_OK;
}

/* Other failures are the machine's, and would not go away with the candidate. */
static bool is_candidates_fault(enum status status)
{
    return status == STATUS_LIMIT || status == STATUS_CANNOT_CONVERT || status == STATUS_INTERNAL ||
           status == STATUS_INVALID_OPTION || status == STATUS_INVALID_MODEL;
}

static enum status obey(struct search *search, const json_t *order, json_t **reply,
                        struct error *err)
{
    struct candidate *candidate = &search->candidate;
    const char *kind = text_in(order, "order");
    *candidate = (struct candidate){.deadline_s = search->tuner.process.deadline_s};
    json_t *made = json_null();
    enum status status =
        options_of_plan(search->job, text_in(order, "plan"), &candidate->options, err);
    if (!status && strcmp(kind, "gather") == 0)
        status = statistics_gather(search->job, &candidate->options, candidate->deadline_s, err);
    else if (!status)
        status = make(search, kind, &made, err);
    if (status && !is_candidates_fault(status))
        return status;
    *reply = status ? json_pack("{so sb}", "refusal", text_to_json(err->message), "is_limit",
                                status == STATUS_LIMIT)
                    : json_pack("{so}", "made", made);
    return *reply ? STATUS_OK : error_no_memory(err);
}

/* A process that takes over from another has less to tell at first. */
static void take_news(struct search *search, json_t *order)
{
    struct job *job = search->job;
    json_t *tuning = json_object_get(order, "tuning");
    if (json_is_object(tuning)) {
        json_decref(job->tuning);
        job->tuning = json_incref(tuning);
    }
    search->done = larger(search->done, count_in(order, "done"));
    if (job->progress)
        job->progress(job->progress_context, STEP_TUNE, search->done, count_in(order, "total"));
}

static enum status lead(struct search *search, bool *is_complete, struct error *err)
{
    json_t *reply = json_object();
    for (;;) {
        json_t *order;
        if (tuner_ask(&search->tuner, reply, &order, err))
            return err->status;
        if (!order)
            return STATUS_OK;
        take_news(search, order);
        *is_complete = strcmp(text_in(order, "order"), "end") == 0;
        bool goes_on = !*is_complete && monotonic_s() < search->tuner.process.deadline_s;
        enum status status = goes_on ? obey(search, order, &reply, err) : STATUS_OK;
        json_decref(order);
        if (status || !goes_on)
            return status;
    }
}

static enum status search_with_turn(struct job *job, struct error *err)
{
    struct verifier *verifier = job->place.verifier;
    struct watch watch = verifier_watch(verifier, &job->cancel, job->client_socket);
    struct search search = {.job = job,
                            .tuner = {verifier, watch, &job->options, job->model_fd, &job->data,
                                      .samples_fd = job_file(job, "samples")}};
    job_tell_progress(job, STEP_TUNE);
    if (verifier_check(verifier, &watch, err))
        return verifier_reword("max_drift", err);
    if (verifier_await_search(verifier, &watch, &job->search_turn_fd, err))
        return err->status;
    double start_s = monotonic_s();
    if (tuner_begin(&search.tuner, err))
        return err->status;
    bool is_complete = false;
    enum status status = lead(&search, &is_complete, err);
    tuner_end(&search.tuner);
    if (status)
        return status;
    if (!tuning_chosen(job->tuning))
        return error_set(err, STATUS_LIMIT,
                         "the search found no result in %" PRIu64 " s, the limit tune_timeout_s",
                         verifier->config->tune_timeout_s);
    job->tuning = with_member(job->tuning, "is_complete", json_boolean(is_complete));
    job->tuning = with_member(job->tuning, "seconds", json_real(ceil(monotonic_s() - start_s)));
    return job->tuning ? STATUS_OK : error_no_memory(err);
}

/* So that a model or an option that is wrong fails as in any job, and without a wait. */
static enum status try_exact_passes(struct job *job, struct error *err)
{
    struct candidate candidate = {.options = job->options, .tells_progress = true};
    for (size_t i = 0; i < pass_count(); i++)
        candidate.options.passes &= pass_at(i)->lossy ? ~PASS_BIT(i) : UINT64_MAX;
    enum status status = candidate_make(job, &candidate, err);
    result_destroy(candidate.result);
    return status;
}

enum status search_run(struct job *job, struct options *chosen, struct error *err)
{
    int64_t start_ms = monotonic_ms();
    bool has_failed =
        try_exact_passes(job, err) || search_with_turn(job, err) ||
        options_of_plan(job, text_in(tuning_chosen(job->tuning), "plan"), chosen, err);
    job->search_ms = monotonic_ms() - start_ms;
    job->samples_ms = 0;
    return has_failed ? err->status : STATUS_OK;
}

enum status search_conclude(struct job *job, struct error *err)
{
    const struct report *report = result_report(job->result);
    /* The time may have been up before the search had made it. */
    json_t *chosen = (json_t *)tuning_chosen(job->tuning);
    if (json_object_update_new(chosen,
                               json_pack("{sI ss}", "bytes", (json_int_t)report->after.size_bytes,
                                         "runtime", release_name(report->runtime).text)) != 0)
        return error_no_memory(err);
    job->tuning = with_member(job->tuning, "sites", tuning_sites_to_json(report));
    return job->tuning ? STATUS_OK : error_no_memory(err);
}
