#include "server/sources/huggingface/hook.h"

#include <string.h>

#include "server/base/json_build.h"
#include "server/sources/list.h"
#include "server/sources/names.h"

#define REPO_MAX_BYTES 200
#define MAIN_BRANCH "refs/heads/main"

static const char *secret(const struct config *config)
{
    return config->huggingface_webhook_secret;
}

static const char *find_forgery(const struct hook_call *call)
{
    return hook_secret_matches(call->header(call, "X-Webhook-Secret"), secret(call->config))
               ? NULL
               : "X-Webhook-Secret is not huggingface_webhook_secret";
}

static enum status malformed(struct error *err, const char *flaw)
{
    return error_set(err, STATUS_INVALID_REQUEST, "not a Hugging Face event: %s", flaw);
}

static bool is_repo(const char *name)
{
    const char *slash = strchr(name, '/');
    return slash && strlen(name) <= REPO_MAX_BYTES && name_is_plain(name) &&
           name_is_word(name, (size_t)(slash - name)) && name_is_word(slash + 1, strlen(slash + 1));
}

static bool is_commit(const char *text)
{
    return name_is_hex(text) && (strlen(text) == 40 || strlen(text) == 64);
}

static const json_t *find_main(const json_t *refs)
{
    for (size_t i = 0; i < json_array_size(refs); i++)
        if (strcmp(name_in(json_array_get(refs, i), "ref"), MAIN_BRANCH) == 0)
            return json_array_get(refs, i);
    return NULL;
}

static enum status enqueue(struct hook_call *call, const char *repo, const json_t *ref,
                           struct error *err)
{
    const char *commit = name_in(ref, "newSha");
    const char *previous = name_in(ref, "oldSha");
    if (!is_commit(commit) || (previous[0] && !is_commit(previous)))
        return malformed(err, "newSha or oldSha is not a commit's hash");
    json_t *key = json_sprintf("huggingface\n%s\n%s", repo, commit);
    struct origin_job job = {
        .source = source_huggingface.name,
        .key = json_string_value(key),
        .name = repo,
        .origin = with_text_if_any(json_pack("{ss ss ss}", "kind", source_huggingface.name, "repo",
                                             repo, "commit", commit),
                                   "previous", previous[0] ? previous : NULL),
        .options = json_object(),
    };
    enum status status =
        key && job.origin && job.options ? hook_enqueue(call, &job, err) : error_no_memory(err);
    json_decref(key);
    json_decref(job.origin);
    json_decref(job.options);
    return status;
}

static enum status take(struct hook_call *call, const json_t *event, struct error *err)
{
    const char *scope = name_in(json_object_get(event, "event"), "scope");
    const json_t *repo = json_object_get(event, "repo");
    if (!scope[0] || !name_in(repo, "type")[0])
        return malformed(err, "it lacks event.scope or repo.type");
    if (strcmp(name_in(repo, "type"), "model") != 0)
        return hook_ignore(call, "the repository is not a model's", err);
    if (!is_repo(name_in(repo, "name")))
        return malformed(err, "repo.name is not OWNER/REPO");
    const json_t *ref = find_main(json_object_get(event, "updatedRefs"));
    bool is_of_repo = strcmp(scope, "repo") == 0 || strncmp(scope, "repo.", strlen("repo.")) == 0;
    if (!is_of_repo || !ref || json_is_null(json_object_get(ref, "newSha")))
        return hook_ignore(call, "the main branch has no new commit", err);
    return enqueue(call, name_in(repo, "name"), ref, err);
}

const struct hook huggingface_hook = {.secret = secret, .find_forgery = find_forgery, .take = take};
