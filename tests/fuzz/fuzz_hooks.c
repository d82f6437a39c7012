/* What registries send. Each hook gets the input as its event, and MLflow also as an MLmodel and as
 * requirements. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/monitor/log.h"
#include "server/options/presets.h"
#include "server/sources/checks.h"
#include "server/sources/list.h"
#include "server/sources/mlflow/mlmodel.h"
#include "server/sources/mlflow/requirement.h"
#include "server/store/record_json.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/json_mutation.h"

static const char configuration[] = "[rule a]\nhook = mlflow\nmatch = *e*\npublish_to = {name}-x\n"
                                    "[rule b]\nhook = s3\nmatch = models/*\n"
                                    "publish_to = s3://models/fused\n"
                                    "[rule c]\nhook = huggingface\nmatch = *\n"
                                    "publish_to = s3://models/hub\n";
static struct settings settings;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    log_set_level("error");
    int fd = file_holding(configuration, strlen(configuration));
    struct error err = {0};
    if (presets_define_built_in(&err) || read_configuration(fd, &settings, &err) ||
        sources_check_rules(settings.config.rules, "rules", &err))
        expect(false, "%s", err.message);
    close(fd);
    return 0;
}

/* Remembers only the last job, so that no input depends on an earlier one or waits for a disk. */
struct forgetful_store {
    struct store store;
    struct record last;
};

static enum status find(struct store *store, const char *id, struct record *record,
                        struct error *err)
{
    (void)err;
    const struct record *last = &((struct forgetful_store *)store)->last;
    *record = strcmp(id, last->id) == 0 ? *last : (struct record){0};
    json_incref(record->origin);
    json_incref(record->options);
    return STATUS_OK;
}

static enum status add(struct store *store, const struct store_submission *submission,
                       struct record *stored, struct error *err)
{
    json_t *shown = record_to_json(submission->record);
    expect(shown, "the job cannot be said in JSON");
    json_decref(shown);
    struct record *last = &((struct forgetful_store *)store)->last;
    record_fini(last);
    *last = *submission->record;
    json_incref(last->origin);
    json_incref(last->options);
    return find(store, last->id, stored, err);
}

static enum status count_none(struct store *store, struct store_totals *totals, struct error *err)
{
    (void)store;
    (void)err;
    *totals = (struct store_totals){0};
    return STATUS_OK;
}

static void try_event(const struct hook *hook, const uint8_t *data, size_t size)
{
    static const struct store_ops ops = {
        .add = add, .find = find, .find_key = find, .totals = count_none};
    struct forgetful_store store = {.store.ops = &ops};
    struct hook_call call = {.config = &settings.config,
                             .store = &store.store,
                             .body = (const char *)data,
                             .size = size,
                             .jobs = json_array(),
                             .ignored = json_array()};
    struct error err = {0};
    expect_fair(hook_take(hook, &call, &err), &err);
    json_decref(call.jobs);
    json_decref(call.ignored);
    record_fini(&store.last);
}

static void try_mlmodel(const uint8_t *data, size_t size)
{
    int fd = file_holding(data, size), copy = file_holding(NULL, 0);
    struct mlmodel *mlmodel = NULL;
    struct error err = {0};
    enum status status = mlmodel_create(fd, &mlmodel, &err);
    if (!status) {
        char names[64];
        mlmodel_name_flavors(mlmodel, names, sizeof names);
        /* No other model gets as far as a copy. */
        if (mlmodel_text(mlmodel, "flavors.onnx.data"))
            status =
                mlmodel_write(mlmodel, &(struct mlmodel_copy){"m-1", "s3://b/k", 1}, copy, &err);
        mlmodel_destroy(mlmodel);
    }
    expect_fair(status, &err);
    close(fd);
    close(copy);
}

static void try_requirements(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    for (char *rest = text, *line; (line = requirement_next_line(&rest));)
        expect(strlen(requirement_parse(line).text) <= size, "a line has grown");
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (source_at(i)->hook)
            try_event(source_at(i)->hook, data, size);
    }
    if (size && data[0] != '{') {
        try_mlmodel(data, size);
        try_requirements(data, size);
    }
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    size_t mutated = mutate_json(data, size, max_size, seed);
    return mutated ? mutated : LLVMFuzzerMutate(data, size, max_size);
}
