/* Fetches the object that an S3 event named, and the data files beside it. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/net/s3/credentials.h"
#include "server/net/s3/s3.h"
#include "server/sources/bucket.h"
#include "server/sources/digest.h"
#include "server/sources/list.h"
#include "server/sources/names.h"
#include "server/sources/s3/hook.h"

static struct s3_object object_at(const struct origin_run *run, const char *key)
{
    return (struct s3_object){.config = run->config,
                              .cancel = &run->job->cancel,
                              .bucket = origin_text(run, "bucket"),
                              .key = key};
}

static enum status fetch_data(struct origin_run *run, const char *location, int *fd,
                              struct error *err)
{
    char key[NAME_MAX_BYTES + 1];
    if (!name_beside(origin_text(run, "key"), location, key))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" is not a plain path", location);
    struct s3_object object = object_at(run, key);
    if (s3_download(&object, &run->budget_bytes, fd, err))
        return err->status;
    if (*fd < 0)
        return error_set(err, STATUS_UNREACHABLE,
                         "the model keeps weights in s3://%.100s/%.300s, which has not arrived",
                         object.bucket, key);
    return STATUS_OK;
}

/* As with data files, its event starts no job, so we wait for it. */
static enum status fetch_samples(struct origin_run *run, const char *location, int *fd,
                                 struct error *err)
{
    char key[NAME_MAX_BYTES + 1];
    if (!name_beside(origin_text(run, "key"), location, key))
        return STATUS_OK;
    struct s3_object object = object_at(run, key);
    if (s3_download(&object, &run->budget_bytes, fd, err))
        return err->status;
    if (*fd < 0)
        return error_set(err, STATUS_UNREACHABLE,
                         "the rule's samples_artifact, s3://%.100s/%.300s, has not arrived",
                         object.bucket, key);
    return STATUS_OK;
}

/* Whether the key still holds the bytes of the job's model. */
static enum status check_is_current(struct origin_run *run, bool *is_current, struct error *err)
{
    struct digest ours;
    struct digest current;
    *is_current = false;
    if (digest_file(run->job, run->job->model_fd, &ours, err))
        return err->status;
    struct s3_object object = object_at(run, origin_text(run, "key"));
    uint64_t budget_bytes = ours.size_bytes;
    int fd = -1;
    enum status status = s3_download(&object, &budget_bytes, &fd, err);
    if (fd < 0)
        return status == STATUS_LIMIT ? STATUS_OK : status;
    status = digest_file(run->job, fd, &current, err);
    close(fd);
    *is_current = !status && strcmp(ours.hex, current.hex) == 0;
    return status;
}

static enum status skip_replaced(struct origin_run *run, struct error *err)
{
    close(run->job->model_fd);
    run->job->model_fd = -1;
    return origin_skip(run, "the object has been replaced since the event", err);
}

static enum status fetch(struct origin_run *run, struct error *err)
{
    struct job *job = run->job;
    struct s3_object object = object_at(run, origin_text(run, "key"));
    if (origin_text(run, "version")[0])
        object.version = origin_text(run, "version");
    if (s3_download(&object, &run->budget_bytes, &job->model_fd, err))
        return err->status;
    if (job->model_fd < 0)
        return origin_skip(run, "there is no such object", err);
    struct stat info;
    if (fstat(job->model_fd, &info) != 0)
        return error_from_errno(err, "measure the model");
    const json_t *size = json_object_get(run->record->origin, "size");
    if (size && json_integer_value(size) != info.st_size)
        return skip_replaced(run, err);
    if (origin_fetch_samples(run, fetch_samples, err) || origin_fetch_data(run, fetch_data, err))
        return err->status;
    /* No event gives the versions of data files, and the newest belong to the newest model. */
    bool is_current = true;
    if (job->data.first && check_is_current(run, &is_current, err))
        return err->status;
    return is_current ? STATUS_OK : skip_replaced(run, err);
}

static enum status publish(struct origin_run *run, struct error *err)
{
    char model[2 * NAME_MAX_BYTES];
    snprintf(model, sizeof model, "%s/%s", origin_text(run, "bucket"), origin_text(run, "key"));
    return bucket_publish(run, model, origin_text(run, "revision"), err);
}

static enum status check_settings(const struct config *config, struct error *err)
{
    if (s3_credentials_check_settings(config, err))
        return err->status;
    if (!config->s3_webhook_secret)
        return STATUS_OK;
    if (!config->s3_endpoint)
        return error_set(err, STATUS_INVALID_OPTION, "s3_webhook_secret needs s3_endpoint");
    return bucket_check_rules(config, source_s3.name, err);
}

const struct source source_s3 = {
    .name = "s3",
    .check_settings = check_settings,
    .hook = &s3_hook,
    .check_publish_to = bucket_check_publish_to,
    .fetch = fetch,
    .publish = publish,
    .explain = origin_explain_samples,
};
