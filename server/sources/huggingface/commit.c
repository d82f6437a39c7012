#include "server/sources/huggingface/commit.h"

#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/base/json_build.h"
#include "server/sources/bucket.h"
#include "server/sources/digest.h"
#include "server/sources/huggingface/hub.h"
#include "server/sources/list.h"
#include "server/sources/names.h"

#define MODELS_MAX 256

struct listing {
    struct origin_run *run;
    json_t *tree;
    json_t *previous; /* The tree before the push, once it has been needed. */
    json_t *jobs;     /* Ids by path. */
};

struct model_file {
    const char *path;
    char name[2 * NAME_MAX_BYTES];
    const struct hook_rule *rule;
};

bool commit_may_hold_weights(const char *path)
{
    static const char *const others[] = {".gitattributes", ".gitignore", ".md",  ".txt", ".json",
                                         ".yaml",          ".yml",       ".py",  ".png", ".jpeg",
                                         ".jpg",           ".gif",       ".svg", ".onnx"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (name_ends_with(path, others[i]))
            return false;
    return true;
}

/*
 * Stands for all that the result depends on. Only the model knows its data files, and fetching it
 * is what this saves, so every file that could be one counts.
 */
static enum status digest_model(const struct model_file *model, json_t *tree, struct digest *digest,
                                struct error *err)
{
    size_t folder_length = (size_t)(path_file_name(model->path) - model->path);
    json_t *files = json_object();
    const char *path;
    json_t *entry;
    json_object_foreach (tree, path, entry) {
        if (strcmp(path, model->path) == 0 ||
            (strncmp(path, model->path, folder_length) == 0 && commit_may_hold_weights(path)))
            files = with_member(files, path, json_incref(entry));
    }
    json_t *all = json_pack("{ss so sO}", "name", model->name, "files", files, "options",
                            model->rule->options);
    return digest_json(bucket_with_rule(all, model->rule), digest, err);
}

static enum status enqueue(const struct listing *listing, const struct model_file *model,
                           const char *key, struct origin_receipt *receipt, struct error *err)
{
    const struct origin_run *run = listing->run;
    json_t *origin =
        json_pack("{ss ss ss ss sO}", "kind", source_huggingface.name, "repo",
                  origin_text(run, "repo"), "commit", origin_text(run, "commit"), "path",
                  model->path, "file", json_object_get(listing->tree, model->path));
    struct origin_job job = {.source = source_huggingface.name,
                             .key = key,
                             .name = model->name,
                             .origin = bucket_with_rule(origin, model->rule),
                             .options = model->rule->options};
    if (!job.origin)
        return error_no_memory(err);
    enum status status = origin_enqueue(run->config, run->store, &job, receipt, err);
    json_decref(job.origin);
    return status;
}

static enum status list_previous(struct listing *listing, struct error *err)
{
    const char *commit = origin_text(listing->run, "previous");
    if (!listing->previous && commit[0]) {
        enum status status = hub_list(listing->run, commit, &listing->previous, err);
        /* After a forced push the hub may have forgotten it, and every model counts as changed. */
        if (status && status != STATUS_UPSTREAM && status != STATUS_LIMIT)
            return status;
    }
    if (!listing->previous)
        listing->previous = json_object();
    return listing->previous ? STATUS_OK : error_no_memory(err);
}

/* Whether this push brought back the content that the job `id` had from another commit. */
static enum status check_is_revert(struct listing *listing, const struct model_file *model,
                                   const struct digest *now, const char *id, bool *is_revert,
                                   struct error *err)
{
    struct store *store = listing->run->store;
    struct record found;
    if (store->ops->find(store, id, &found, err))
        return err->status;
    bool is_ours =
        strcmp(name_in(found.origin, "commit"), origin_text(listing->run, "commit")) == 0;
    record_fini(&found);
    if (is_ours)
        return STATUS_OK;
    struct digest before;
    if (list_previous(listing, err) || digest_model(model, listing->previous, &before, err))
        return err->status;
    *is_revert = strcmp(before.hex, now->hex) != 0;
    return STATUS_OK;
}

static enum status take_model(struct listing *listing, const struct model_file *model,
                              struct error *err)
{
    if (json_object_size(listing->jobs) == MODELS_MAX)
        return error_set(err, STATUS_LIMIT,
                         "rules match more than %d models of the commit; the rest get no job",
                         MODELS_MAX);
    struct digest digest;
    struct origin_receipt receipt = {0};
    bool is_revert = false;
    if (digest_model(model, listing->tree, &digest, err) ||
        enqueue(listing, model, digest.hex, &receipt, err) ||
        (!receipt.is_new && check_is_revert(listing, model, &digest, receipt.id, &is_revert, err)))
        return err->status;
    /* Without a job of its own, the newest result would be that of the model taken back. */
    if (is_revert) {
        char key[2 * sizeof digest.hex];
        snprintf(key, sizeof key, "%s %s", digest.hex, origin_text(listing->run, "commit"));
        if (enqueue(listing, model, key, &receipt, err))
            return err->status;
    }
    return json_object_set_new(listing->jobs, model->path, json_string(receipt.id))
               ? error_no_memory(err)
               : STATUS_OK;
}

static enum status take_models(struct listing *listing, struct error *err)
{
    struct origin_run *run = listing->run;
    struct model_file model;
    json_t *entry;
    json_object_foreach (listing->tree, model.path, entry) {
        if (!name_ends_with(model.path, ".onnx"))
            continue;
        snprintf(model.name, sizeof model.name, "%s/%s", origin_text(run, "repo"), model.path);
        model.rule = hook_rules_find(run->config, source_huggingface.name, model.name);
        if (model.rule && take_model(listing, &model, err))
            return err->status;
    }
    if (json_object_size(listing->jobs) == 0)
        return origin_skip(run, "no rule matches an .onnx file of the commit", err);
    return origin_note(run, "jobs", json_incref(listing->jobs), err);
}

enum status commit_enqueue_models(struct origin_run *run, struct error *err)
{
    struct listing listing = {.run = run, .jobs = json_object()};
    if (!listing.jobs)
        return error_no_memory(err);
    enum status status = hub_list(run, origin_text(run, "commit"), &listing.tree, err);
    if (!status)
        status = take_models(&listing, err);
    json_decref(listing.tree);
    json_decref(listing.previous);
    json_decref(listing.jobs);
    return status;
}
