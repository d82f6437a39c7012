#include "server/queue/recorder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/threads.h"
#include "server/monitor/log.h"
#include "server/options/stored.h"
#include "server/queue/outcome.h"
#include "server/sources/url/url.h"

#define BACKLOG_MAX_BYTES ((size_t)16 << 20)

/* About what an entry takes beside its report. */
#define ENTRY_BYTES ((size_t)4 << 10)

struct entry {
    struct entry *next;
    struct record record;
    char *report;
    size_t size_bytes;
};

struct recorder {
    struct store *store;
    pthread_t thread;
    pthread_mutex_t lock; /* Guards what follows. */
    pthread_cond_t changed;
    struct entry *first;
    struct entry **end;
    size_t backlog_bytes;
    uint64_t added, written;
    bool is_stopping;
};

static void entry_destroy(struct entry *entry)
{
    record_fini(&entry->record);
    free(entry->report);
    free(entry);
}

/* NULL once it is stopping and nothing is left. */
static struct entry *take_entry(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    while (!recorder->first && !recorder->is_stopping)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    struct entry *entry = recorder->first;
    if (entry) {
        recorder->first = entry->next;
        recorder->backlog_bytes -= entry->size_bytes;
    }
    if (!recorder->first)
        recorder->end = &recorder->first;
    pthread_mutex_unlock(&recorder->lock);
    return entry;
}

static void *write_entries(void *context)
{
    struct recorder *recorder = context;
    struct store *store = recorder->store;
    for (struct entry *entry; (entry = take_entry(recorder));) {
        struct error err;
        if (store->ops->add_ended(store, &entry->record, entry->report, &err))
            log_store_trouble(entry->record.id, &err);
        entry_destroy(entry);
        pthread_mutex_lock(&recorder->lock);
        recorder->written++;
        pthread_cond_broadcast(&recorder->changed);
        pthread_mutex_unlock(&recorder->lock);
    }
    return NULL;
}

enum status recorder_create(struct store *store, struct recorder **recorder, struct error *err)
{
    struct recorder *created = malloc(sizeof *created);
    if (!created)
        return error_no_memory(err);
    *created = (struct recorder){.store = store,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .end = &created->first};
    if (thread_start(&created->thread, write_entries, created, err)) {
        free(created);
        return err->status;
    }
    *recorder = created;
    return STATUS_OK;
}

static int64_t run_time_ms(const struct job *job)
{
    const struct report *report = job_report(job);
    return report ? (int64_t)(report->read_ms + report->passes_ms + report->plan_ms) +
                        job->samples_ms + job->search_ms + job->verify_ms
                  : 0;
}

static struct entry *entry_create(const char *id, const struct job *job,
                                  const struct error *failure)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct entry){
        .record = {.source = SOURCE_OPTIMIZE, .options = options_to_json(&job->options)}};
    struct record *record = &entry->record;
    snprintf(record->id, sizeof record->id, "%s", id);
    snprintf(record->name, sizeof record->name, "%s", job->name);
    record->origin = job->model_url ? url_origin_create(job->model_url) : NULL;
    json_object_del(record->origin, "private"); /* It is never fetched again. */
    /* A copy, as the job's thread and the recorder's would otherwise share it. */
    record->callback_url = json_copy(job->callback_url);
    bool is_whole = record->options && (record->origin || !job->model_url) &&
                    (record->callback_url || !job->callback_url);
    struct error err;
    if (!is_whole || outcome_describe(record, job, failure, &entry->report, &err)) {
        entry_destroy(entry);
        return NULL;
    }
    entry->size_bytes = ENTRY_BYTES + (entry->report ? strlen(entry->report) : 0) +
                        json_string_length(record->callback_url);
    record->created_ms = record->started_ms = record->finished_ms - run_time_ms(job);
    return entry;
}

static bool append(struct recorder *recorder, struct entry *entry)
{
    pthread_mutex_lock(&recorder->lock);
    bool has_room = recorder->backlog_bytes < BACKLOG_MAX_BYTES;
    if (has_room) {
        *recorder->end = entry;
        recorder->end = &entry->next;
        recorder->backlog_bytes += entry->size_bytes;
        recorder->added++;
        pthread_cond_broadcast(&recorder->changed);
    }
    pthread_mutex_unlock(&recorder->lock);
    return has_room;
}

void recorder_add(struct recorder *recorder, const char *id, const struct job *job,
                  const struct error *failure)
{
    struct entry *entry = entry_create(id, job, failure);
    if (entry && append(recorder, entry))
        return;
    struct error err;
    if (entry) {
        entry_destroy(entry);
        error_set(&err, STATUS_LIMIT, "the job goes unrecorded, as the store has fallen behind");
    } else {
        error_no_memory(&err);
    }
    log_store_trouble(id, &err);
}

void recorder_flush(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    uint64_t awaited = recorder->added;
    while (recorder->written < awaited)
        pthread_cond_wait(&recorder->changed, &recorder->lock);
    pthread_mutex_unlock(&recorder->lock);
}

void recorder_destroy(struct recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->is_stopping = true;
    pthread_cond_broadcast(&recorder->changed);
    pthread_mutex_unlock(&recorder->lock);
    pthread_join(recorder->thread, NULL);
    free(recorder);
}
