#include "server/queue/queue.h"

#include <stdio.h>
#include <stdlib.h>

#include "server/config/role.h"
#include "server/files/room.h"
#include "server/options/stored.h"
#include "server/queue/attempt.h"
#include "server/queue/callbacks.h"
#include "server/queue/fingerprint.h"
#include "server/queue/recorder.h"
#include "server/queue/retention.h"
#include "server/runtime/verifier.h"
#include "server/sources/chores.h"
#include "server/sources/url/url.h"
#include "server/store/postgres/shared.h"
#include "server/store/sqlite/local.h"

struct queue {
    struct verifier verifier;
    struct workplace place;
    struct store *store;
    struct recorder *recorder;
    struct retention *retention;
    struct runners *runners;
    struct callbacks *callbacks;
    struct chores chores;
};

static enum status open_store(const struct config *config, struct store **store, struct error *err)
{
    if (role_check(config, err))
        return err->status;
    return config->database_url ? shared_store_create(config, store, err)
                                : local_store_create(config->data_dir, store, err);
}

static enum status start_background(struct queue *queue, const struct config *config,
                                    struct error *err)
{
    if (!role_runs_jobs(config))
        return STATUS_OK;
    if (callbacks_create(config, queue->store, &queue->callbacks, err))
        return err->status;
    return chores_start(&queue->chores, config, queue->store, err);
}

enum status queue_start(const struct config *config, struct pool *pool, struct queue **queue,
                        struct error *err)
{
    struct queue *created = calloc(1, sizeof *created);
    if (!created)
        return error_no_memory(err);
    if (verifier_init(&created->verifier, config, config->data_dir, err)) {
        free(created);
        return err->status;
    }
    created->place = workplace_of(config, pool, &created->verifier);
    if (open_store(config, &created->store, err) ||
        recorder_create(created->store, &created->recorder, err) ||
        retention_create(config, created->store, &created->retention, err) ||
        start_background(created, config, err) ||
        runners_create(config, &created->place, created->store, &created->runners, err)) {
        queue_destroy(created);
        return err->status;
    }
    *queue = created;
    return STATUS_OK;
}

struct stored_name {
    char text[64];
};

/* The model, its data files, and its options' files, named in `names`. NULL when out of memory. */
static struct store_input *list_inputs(const struct job *job, struct stored_name names[OPTIONS_MAX],
                                       size_t *count)
{
    struct store_input unused;
    size_t data_count = 0;
    while (data_files_at(&job->data, data_count, &unused.name, &unused.fd))
        data_count++;
    *count = 0;
    struct store_input *inputs = calloc(1 + data_count + option_count(), sizeof *inputs);
    if (!inputs)
        return NULL;
    if (job->model_fd >= 0)
        inputs[(*count)++] = (struct store_input){"", job->model_fd};
    for (size_t i = 0; i < data_count; i++, ++*count)
        data_files_at(&job->data, i, &inputs[*count].name, &inputs[*count].fd);
    for (size_t row = 0; row < option_count(); row++) {
        if (job->option_fds[row] < 0)
            continue;
        snprintf(names[row].text, sizeof names[row].text, STORED_OPTION_PREFIX "%s",
                 option_at(row)->name);
        inputs[(*count)++] = (struct store_input){names[row].text, job->option_fds[row]};
    }
    return inputs;
}

static enum status add_once(struct store *store, const struct store_submission *submission,
                            struct record *stored, struct error *err)
{
    /* `add` would notice too, but only after it has synced the files. */
    if (submission->key && store->ops->find_key(store, submission->key, stored, err))
        return err->status;
    return record_exists(stored) ? STATUS_OK : store->ops->add(store, submission, stored, err);
}

enum status queue_admit(struct queue *queue, uint64_t upload_bytes, struct error *err)
{
    return room_advise(queue->store->ops->admit(queue->store, upload_bytes, err), err);
}

enum status queue_submit(struct queue *queue, const char *id, const char *key,
                         const struct job *job, struct record *stored, bool *is_other_request,
                         struct error *err)
{
    struct record record = {.source = SOURCE_JOBS,
                            .created_ms = record_now_ms(),
                            .options = options_to_json(&job->options),
                            .callback_url = json_incref(job->callback_url)};
    snprintf(record.id, sizeof record.id, "%s", id);
    snprintf(record.name, sizeof record.name, "%s", job->name);
    if (job->model_url)
        record.origin = url_origin_create(job->model_url);
    size_t input_count;
    struct stored_name names[OPTIONS_MAX];
    struct store_input *inputs = list_inputs(job, names, &input_count);
    struct store_submission submission = {&record, key, inputs, input_count};
    *stored = (struct record){0};

    bool is_whole = inputs && record.options && (record.origin || !job->model_url);
    enum status status = is_whole ? STATUS_OK : error_no_memory(err);
    struct fingerprint fingerprint = {0};
    if (!status && key)
        status = fingerprint_take(&submission, job, &fingerprint, err);
    record.fingerprint = fingerprint.stored;
    if (!status)
        status = room_advise(add_once(queue->store, &submission, stored, err), err);
    if (!status)
        runners_wake(queue->runners);
    bool matches = true;
    if (!status && stored->fingerprint != record.fingerprint) {
        status = fingerprint_matches(&fingerprint, job, stored, &matches, err);
        if (status)
            record_fini(stored);
    }
    *is_other_request = !matches;
    free(inputs);
    record_fini(&record);
    return status;
}

enum status queue_cancel(struct queue *queue, const char *id, struct record *record,
                         struct error *err)
{
    enum status status = queue->store->ops->cancel(queue->store, id, record, err);
    if (record_exists(record))
        runners_interrupt(queue->runners, id);
    return status;
}

struct store *queue_store(struct queue *queue)
{
    recorder_flush(queue->recorder);
    return queue->store;
}

struct runners *queue_runners(struct queue *queue)
{
    return queue->runners;
}

struct workplace queue_workplace(const struct queue *queue)
{
    return queue->place;
}

void queue_record(struct queue *queue, const char *id, const struct job *job,
                  const struct error *failure)
{
    recorder_add(queue->recorder, id, job, failure);
}

enum status queue_totals(struct queue *queue, struct queue_totals *totals, struct error *err)
{
    struct store *store = queue_store(queue);
    struct store_totals stored;
    if (store->ops->totals(store, &stored, err))
        return err->status;
    *totals = (struct queue_totals){.queued = stored.jobs[STATE_QUEUED],
                                    .running = stored.jobs[STATE_RUNNING],
                                    .succeeded = stored.jobs[STATE_SUCCEEDED],
                                    .failed = stored.jobs[STATE_FAILED],
                                    .cancelled = stored.jobs[STATE_CANCELLED]};
    for (size_t state = 0; state < STATE_COUNT; state++)
        totals->stored_bytes += stored.bytes[state];
    return STATUS_OK;
}

void queue_close(struct queue *queue)
{
    runners_close(queue->runners);
}

void queue_stop(struct queue *queue)
{
    runners_stop(queue->runners);
}

void queue_destroy(struct queue *queue)
{
    if (queue->runners)
        runners_destroy(queue->runners);
    chores_stop(&queue->chores);
    if (queue->callbacks)
        callbacks_destroy(queue->callbacks);
    if (queue->retention)
        retention_destroy(queue->retention);
    if (queue->recorder)
        recorder_destroy(queue->recorder);
    if (queue->store)
        queue->store->ops->destroy(queue->store);
    verifier_fini(&queue->verifier);
    free(queue);
}
