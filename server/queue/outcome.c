#include "server/queue/outcome.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/json_build.h"
#include "server/base/json_print.h"
#include "server/base/text.h"
#include "server/job/acceptance.h"
#include "server/job/folder.h"
#include "server/report/block.h"
#include "server/report/report.h"
#include "server/report/summary.h"

json_t *outcome_error(const struct error *failure)
{
    return json_pack("{ss so}", "code", status_code(failure->status), "detail",
                     text_to_json(failure->message));
}

/* The summary and the block are stored with the report, and served apart from it. */
static char *report_text(const struct job *job)
{
    const struct report *report = job_report(job);
    json_t *json = summary_prepend(job_report_to_json(job));
    if (job->folder && job->folder->block)
        json = with_member(json, "block", json_incref(job->folder->block));
    else if (report->block.repeats)
        json = with_member(json, "block", block_to_json(&report->block));
    char *text = json_text(json, JSON_COMPACT);
    json_decref(json);
    return text;
}

static json_t *error_with_evidence(const struct job *job, const struct error *failure)
{
    json_t *error = outcome_error(failure);
    if (!job->result || !acceptance_refused(failure->status) ||
        json_object_update_new(error, acceptance_evidence(job, failure->status)) == 0)
        return error;
    json_decref(error);
    return NULL;
}

enum status outcome_describe(struct record *record, const struct job *job,
                             const struct error *failure, char **text, struct error *err)
{
    *text = NULL;
    record->finished_ms = record_now_ms();
    record->state = failure ? STATE_FAILED : STATE_SUCCEEDED;
    if (failure && failure->status == STATUS_CANCELLED)
        record->state = STATE_CANCELLED;
    else if (failure && !(record->error = error_with_evidence(job, failure)))
        return error_no_memory(err);
    if (!job_report(job))
        return STATUS_OK;
    record->counters = report_counters_to_json(job_report(job));
    *text = record->counters ? report_text(job) : NULL;
    return *text ? STATUS_OK : error_no_memory(err);
}
