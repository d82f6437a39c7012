/* Fetches one model of a commit, or lists the commit if the origin has no "path". */
#include <stdio.h>

#include "server/net/client.h"
#include "server/sources/bucket.h"
#include "server/sources/huggingface/commit.h"
#include "server/sources/huggingface/hook.h"
#include "server/sources/huggingface/hub.h"
#include "server/sources/list.h"
#include "server/sources/names.h"

/* The run's state is the tree of the commit, which only a model with other files needs. */
static enum status fetch_listed(struct origin_run *run, const char *path, int *fd,
                                struct error *err)
{
    json_t *tree = run->state;
    if (!tree && hub_list(run, origin_text(run, "commit"), &tree, err))
        return err->status;
    run->state = tree;
    const json_t *entry = json_object_get(tree, path);
    *fd = -1;
    return entry ? hub_download(run, path, entry, fd, err) : STATUS_OK;
}

static enum status fetch_samples(struct origin_run *run, const char *location, int *fd,
                                 struct error *err)
{
    char path[NAME_MAX_BYTES + 1];
    return name_beside(origin_text(run, "path"), location, path) ? fetch_listed(run, path, fd, err)
                                                                 : STATUS_OK;
}

static enum status fetch_data(struct origin_run *run, const char *location, int *fd,
                              struct error *err)
{
    char path[NAME_MAX_BYTES + 1];
    if (!name_beside(origin_text(run, "path"), location, path))
        return error_set(err, STATUS_INVALID_MODEL,
                         "external data location \"%.300s\" is not a plain path", location);
    if (!commit_may_hold_weights(path))
        return error_set(err, STATUS_INVALID_MODEL,
                         "the model keeps weights in %.300s, but changes to files with that ending "
                         "start no job; give it another, such as .data",
                         path);
    if (fetch_listed(run, path, fd, err))
        return err->status;
    if (*fd < 0)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in %.300s, which is not in the commit", path);
    return STATUS_OK;
}

static enum status fetch(struct origin_run *run, struct error *err)
{
    if (origin_note_registry(run, run->config->huggingface_url, err))
        return err->status;
    const char *path = origin_text(run, "path");
    if (!path[0])
        return commit_enqueue_models(run, err);
    const json_t *entry = json_object_get(run->record->origin, "file");
    if (hub_download(run, path, entry, &run->job->model_fd, err) ||
        origin_fetch_samples(run, fetch_samples, err))
        return err->status;
    return origin_fetch_data(run, fetch_data, err);
}

static enum status publish(struct origin_run *run, struct error *err)
{
    char model[2 * NAME_MAX_BYTES];
    snprintf(model, sizeof model, "%s/%s", origin_text(run, "repo"), origin_text(run, "path"));
    return bucket_publish(run, model, origin_text(run, "commit"), err);
}

static void end(void *state)
{
    json_decref(state);
}

static enum status check_settings(const struct config *config, struct error *err)
{
    if (net_check_home("huggingface_url", config->huggingface_url, err))
        return err->status;
    return config->huggingface_webhook_secret
               ? bucket_check_rules(config, source_huggingface.name, err)
               : STATUS_OK;
}

const struct source source_huggingface = {
    .name = "huggingface",
    .check_settings = check_settings,
    .hook = &huggingface_hook,
    .check_publish_to = bucket_check_publish_to,
    .fetch = fetch,
    .publish = publish,
    .explain = origin_explain_samples,
    .end = end,
};
