#include "tests/fuzz/job/scene.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/net/s3/issuer.h"
#include "server/options/presets.h"
#include "server/queue/attempt.h"
#include "server/runtime/verifier.h"
#include "server/sources/list.h"
#include "server/sources/mlflow/scan.h"
#include "tests/faults/faults.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/job/listing.h"
#include "tests/fuzz/job/script.h"

#define SECRET "a-secret-of-some-length"
#define DESCRIPTORS_MAX 64

static const char configuration[] =
    "[service]\nmax_upload_bytes = 1MiB\nmax_parts = 16\nallowed_origins = " SCRIPT_ALLOWED
    "\nmlflow_url = " SCRIPT_MLFLOW "\nmlflow_token = " SECRET "\nmlflow_buckets = models"
    "\nhuggingface_url = " SCRIPT_HUB "\nhuggingface_token = " SECRET "\ns3_endpoint = " SCRIPT_S3
    "\ns3_access_key = access\ns3_secret_key = " SECRET "\n"
    "[rule a]\nhook = mlflow\nmatch = *\npasses = float16\nsamples_artifact = s.npz\n"
    "[rule b]\nhook = huggingface\nmatch = *\n[rule c]\nhook = s3\nmatch = *\n";

struct scene {
    struct store store;
    struct config config;
    struct script script;
    struct record added; /* The last job. */
    char *report;
    struct error end;
    json_t *outcome;
};

static const struct config *shared_config(void)
{
    static struct settings settings;
    if (!settings.config.rules) {
        int fd = file_holding(configuration, strlen(configuration));
        struct error err = {0};
        if (presets_define_built_in(&err) || read_configuration(fd, &settings, &err))
            expect(false, "%s", err.message);
        close(fd);
        log_set_level("error");
        /* Below what a file may set, so that small models go in parts. */
        settings.config.huggingface_range_bytes = 512;
        settings.config.s3_part_bytes = 8192;
    }
    return &settings.config;
}

static enum status find(struct store *store, const char *id, struct record *record,
                        struct error *err)
{
    (void)err;
    const struct record *added = &((struct scene *)store)->added;
    *record = strcmp(id, added->id) == 0 ? *added : (struct record){0};
    json_incref(record->origin);
    json_incref(record->options);
    return STATUS_OK;
}

static enum status add(struct store *store, const struct store_submission *submission,
                       struct record *stored, struct error *err)
{
    struct record *added = &((struct scene *)store)->added;
    record_fini(added);
    *added = *submission->record;
    json_incref(added->origin);
    json_incref(added->options);
    return find(store, added->id, stored, err);
}

static enum status count_none(struct store *store, struct store_totals *totals, struct error *err)
{
    (void)store;
    (void)err;
    *totals = (struct store_totals){0};
    return STATUS_OK;
}

static enum status renew(struct store *store, const struct record *record, struct error *err)
{
    (void)store;
    (void)record;
    (void)err;
    return STATUS_OK;
}

static enum status open_inputs(struct store *store, const char *id, input_fn take, void *context,
                               struct error *err)
{
    (void)id;
    const json_t *names = json_object_get(((struct scene *)store)->script.json, "inputs");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int entered = stand_in_enter(), fd = script_open(name);
        stand_in_leave(entered);
        if (take(context, i, i ? name : "", fd, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status finish(struct store *store, const struct record *record, const char *report,
                          int result_fd, struct error *err)
{
    (void)err;
    struct scene *scene = (struct scene *)store;
    expect(record->state != STATE_SUCCEEDED || !report || result_fd >= 0, "a result is missing");
    int entered = stand_in_enter();
    scene->report = report ? strdup(report) : NULL;
    stand_in_leave(entered);
    return STATUS_OK;
}

static void drop_timings(json_t *report)
{
    json_t *models = json_object_get(report, "models");
    json_object_del(report, "timings_ms");
    json_object_del(json_object_get(report, "tuning"), "seconds");
    for (void *at = json_object_iter(models); at; at = json_object_iter_next(models, at))
        drop_timings(json_object_iter_value(at));
}

static void note_job(struct scene *scene, const struct record *record)
{
    json_t *report = scene->report ? json_loads(scene->report, 0, NULL) : json_object();
    expect(report, "the report is no JSON");
    drop_timings(report);
    json_object_del(record->origin, "jobs"); /* Their ids are random. */
    json_object_set_new(scene->outcome, "report", report);
    json_object_set(scene->outcome, "origin", record->origin);
    json_object_set(scene->outcome, "code", json_object_get(record->error, "code"));
    json_object_set(scene->outcome, "detail", json_object_get(record->error, "detail"));
}

static void ignore_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    (void)context;
    (void)step;
    (void)done;
    (void)total;
}

static void run_job(struct scene *scene, int fault)
{
    const json_t *script = scene->script.json;
    struct verifier verifier;
    expect(!verifier_init(&verifier, &scene->config, scene->config.data_dir, &scene->end), "%s",
           scene->end.message);
    struct attempt attempt = {
        .config = &scene->config,
        .store = &scene->store,
        .record = {.id = "0123456789abcdef0123456789abcdef",
                   .source = SOURCE_JOBS,
                   .name = "model.onnx",
                   .attempt = 1,
                   .options = json_incref(json_object_get(script, "options")),
                   .origin = json_deep_copy(json_object_get(script, "origin"))}};
    job_init(&attempt.job);
    attempt.job.progress = ignore_progress;
    attempt.job.place = (struct workplace){
        .limits.memory_bytes = 64 << 20, .folder = scene->config.data_dir, .verifier = &verifier};
    stand_in_leave(fault);
    bool has_ended = attempt_run(&attempt);
    job_fini(&attempt.job);
    scene->script.requests = 0;
    expect_listed(&attempt.record, scene->report, json_object_get(script_answer("query"), "body"));
    stand_in_enter();
    expect(has_ended || attempt.delay_ms, "the job has neither ended nor been put off");
    note_job(scene, &attempt.record);
    record_fini(&attempt.record);
    verifier_fini(&verifier);
}

static void ask_issuer(struct scene *scene, const char *kind, int fault)
{
    static struct s3_credentials credentials;
    struct config *config = &scene->config;
    config->s3_credentials = kind;
    config->s3_credentials_url = SCRIPT_ISSUER;
    config->s3_role_arn = "role";
    config->s3_identity_token = SECRET;
    int64_t expires_ms = 0;
    stand_in_leave(fault);
    enum status status =
        issuer_ask((struct net_request){.config = config}, &credentials, &expires_ms, &scene->end);
    stand_in_enter();
    expect(status || (*credentials.access_key && !strpbrk(credentials.access_key, "\r\n") &&
                      !strpbrk(credentials.token, "\r\n")),
           "credentials are taken that no header can hold");
}

static void take_event(struct scene *scene, const struct hook *hook, int fault)
{
    char *body = json_dumps(json_object_get(script_answer("event"), "body"), 0);
    struct hook_call call = {.config = &scene->config,
                             .store = &scene->store,
                             .body = body ? body : "",
                             .size = body ? strlen(body) : 0,
                             .jobs = json_array(),
                             .ignored = json_array()};
    stand_in_leave(fault);
    struct error err;
    if (hook_take(hook, &call, &err))
        scene->end = err;
    stand_in_enter();
    json_object_set_new(scene->outcome, "ignored", call.ignored);
    json_decref(call.jobs);
    free(body);
}

static void run_task(struct scene *scene, int fault)
{
    const char *task = text_in(scene->script.json, "task");
    if (!*task) {
        run_job(scene, fault);
    } else if (source_named(task)) {
        take_event(scene, source_named(task)->hook, fault);
    } else if (strcmp(task, "scan") == 0) {
        static const atomic_bool is_stopping;
        stand_in_leave(fault);
        int64_t pause_ms = mlflow_scan.run(&scene->config, &scene->store, &is_stopping);
        stand_in_enter();
        if ((uint64_t)pause_ms < scene->config.mlflow_scan_s * 1000)
            error_set(&scene->end, STATUS_UNREACHABLE, SCAN_FAILED);
    } else {
        ask_issuer(scene, task, fault);
    }
    if (!json_object_get(scene->outcome, "code"))
        json_object_update_new(scene->outcome,
                               json_pack("{ss so}", "code", status_code(scene->end.status),
                                         "detail", text_to_json(scene->end.message)));
    json_object_set(scene->outcome, "added", scene->added.origin);
    json_object_set(scene->outcome, "trail", scene->script.trail);
}

static bool holds_secret(const json_t *json)
{
    char *text = json_dumps(json, JSON_ENCODE_ANY);
    bool holds = text && strstr(text, SECRET);
    free(text);
    return holds;
}

/* A refusal may quote what was sent. Any other answer that has the secret may name a file so. */
static void expect_discretion(const struct scene *scene)
{
    const json_t *answers = json_object_get(scene->script.json, "answers");
    if (!strstr(text_in(scene->outcome, "detail"), SECRET))
        return;
    bool is_given = false;
    for (size_t i = 0; i < json_array_size(answers); i++) {
        const json_t *answer = json_array_get(answers, i);
        double status = number_in(answer, "status");
        is_given |= (status < 400 || status > 599) && holds_secret(answer);
    }
    expect(is_given, "a secret is shown: %s", text_in(scene->outcome, "detail"));
}

static void judge(const struct scene *scene, bool is_seed)
{
    const char *code = text_in(scene->outcome, "code"), *detail = text_in(scene->outcome, "detail");
    expect_discretion(scene);
    if (faults->injected)
        return;
    /* A worker that talks nonsense is a fault of ours. */
    expect((strcmp(code, status_code(STATUS_INTERNAL)) != 0 || scene->script.worker_requests) &&
               strcmp(code, status_code(STATUS_IO)) != 0,
           "%s: %s", code, detail);
    if (!is_seed)
        return;
    expect(strcmp(code, text_in(scene->script.json, "expects")) == 0, "a seed ends with %s: %s",
           code, detail);
    const json_t *answers = json_object_get(scene->script.json, "answers");
    for (size_t i = 0; i < json_array_size(answers); i++)
        expect(i < SCRIPT_ANSWERS_MAX && scene->script.is_used[i], "a seed never asks for %s",
               text_in(json_array_get(answers, i), "to"));
}

static int count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < DESCRIPTORS_MAX; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

json_t *scene_play(const json_t *script, bool is_seed)
{
    static const struct store_ops ops = {.add = add,
                                         .find = find,
                                         .find_key = find,
                                         .totals = count_none,
                                         .renew = renew,
                                         .open_inputs = open_inputs,
                                         .finish = finish};
    int fault = stand_in_enter();
    struct scene scene = {.store.ops = &ops, .config = *shared_config(), .outcome = json_object()};
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/onnxfuse-scene-XXXXXX", temporary_folder());
    scene.config.data_dir = mkdtemp(folder);
    expect(scene.config.data_dir, "cannot create %s", folder);
    int descriptors = count_descriptors();
    script_begin(&scene.script, script);
    run_task(&scene, fault);
    expect(rmdir(folder) == 0, "a file is left in %s", folder);
    expect(count_descriptors() == descriptors, "a file is left open");
    judge(&scene, is_seed);
    script_end(&scene.script);
    record_fini(&scene.added);
    free(scene.report);
    return scene.outcome;
}
