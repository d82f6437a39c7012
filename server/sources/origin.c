#include "server/sources/origin.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/json_print.h"
#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/net/url.h"
#include "server/report/verdict.h"

const char *origin_text(const struct origin_run *run, const char *key)
{
    return text_in(run->record->origin, key);
}

enum status origin_note(struct origin_run *run, const char *key, json_t *value, struct error *err)
{
    return json_object_set_new(run->record->origin, key, value) ? error_no_memory(err) : STATUS_OK;
}

enum status origin_note_registry(struct origin_run *run, const char *address, struct error *err)
{
    struct url url;
    enum status status = url_init(&url, address, err);
    if (!status)
        status = origin_note(run, "registry", text_to_json(url.label), err);
    url_fini(&url);
    return status;
}

enum status origin_skip(struct origin_run *run, const char *reason, struct error *err)
{
    return origin_note(run, "skipped", text_to_json(reason), err);
}

enum status origin_may_publish(struct origin_run *run, struct error *err)
{
    const json_t *verification = run->job->verification;
    if (verdict_of(verification) != VERDICT_VERIFIED &&
        !json_is_true(json_object_get(run->record->origin, "publish_unverified")))
        return error_set(
            err, STATUS_NOT_VERIFIED,
            "the result is not verified, and the rule has no publish_unverified. %.380s",
            verdict_reason(verification));
    if (atomic_load(&run->job->cancel))
        return error_set(err, STATUS_CANCELLED, "the job was cancelled");
    return run->store->ops->renew(run->store, run->record, err);
}

static enum status write_report(const struct job *job, int fd, struct error *err)
{
    size_t size;
    char *text = json_print_take(job_report_to_json(job), &size);
    enum status status =
        text ? file_write(fd, "the report", text, size, err) : error_no_memory(err);
    free(text);
    return status;
}

enum status origin_open_result(const struct origin_run *run, enum result_part part, int *fd,
                               struct error *err)
{
    const struct result *result = run->job->result;
    enum result_file file = part == PART_OF_DATA ? RESULT_DATA : RESULT_MODEL;
    *fd = -1;
    if (!result_size(result, file))
        return STATUS_OK;
    if (file_open_nameless(run->config->data_dir, fd, err))
        return err->status;
    enum status status = part == PART_OF_REPORT ? write_report(run->job, *fd, err)
                                                : result_write(result, file, *fd, err);
    job_tell_progress(run->job, STEP_PUBLISH);
    if (status) {
        close(*fd);
        *fd = -1;
    }
    return status;
}
