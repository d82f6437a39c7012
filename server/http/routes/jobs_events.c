/* GET /jobs/{id}/events: a job's states and progress as server-sent events, until it ends. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "server/base/json_print.h"
#include "server/base/threads.h"
#include "server/http/routes/jobs.h"
#include "server/monitor/log.h"
#include "server/store/record_json.h"

#define BLOCK_SIZE_BYTES 4096

/* A comment this often keeps proxies from closing the stream, and finds clients that have left. */
#define HEARTBEAT_S 5

struct stream {
    const struct exchange *exchange; /* It lasts for as long as the stream is read. */
    struct queue *queue;
    char id[RECORD_ID_LENGTH + 1];
    uint64_t news_seen;
    bool has_ended, has_failed;

    /* What the client has been told. */
    enum job_state state;
    int64_t attempt;
    struct job_progress progress;

    char *text; /* The event that is going out. */
    size_t size, sent;
};

/* Takes the reference to `data`. */
static char *event_text(const char *name, json_t *data)
{
    char *line = json_text(data, JSON_COMPACT);
    char *text;
    if (!line || asprintf(&text, "event: %s\ndata: %s\n\n", name, line) < 0)
        text = NULL;
    free(line);
    json_decref(data);
    return text;
}

static void send_text(struct stream *stream, char *text)
{
    stream->text = text;
    stream->size = text ? strlen(text) : 0;
    stream->has_failed = !text;
}

static void look_at_progress(struct stream *stream)
{
    struct job_progress now = runners_progress(queue_runners(stream->queue), stream->id);
    if (!now.step[0] ||
        (now.done == stream->progress.done && strcmp(now.step, stream->progress.step) == 0))
        return;
    stream->progress = now;
    send_text(stream, event_text("progress",
                                 json_pack("{ss sI sI}", "step", now.step, "done",
                                           (json_int_t)now.done, "total", (json_int_t)now.total)));
}

static void look_at_job(struct stream *stream)
{
    struct store *store = queue_store(stream->queue);
    struct record record;
    struct error err;
    if (store->ops->find(store, stream->id, &record, &err)) {
        log_store_trouble(stream->id, &err);
        stream->has_failed = true;
        return;
    }
    stream->has_ended = !record_exists(&record) || record_has_ended(&record);
    if (record_exists(&record) &&
        (record.state != stream->state || record.attempt != stream->attempt)) {
        stream->state = record.state;
        stream->attempt = record.attempt;
        stream->news_seen = 0; /* Looks again at once, for the progress. */
        send_text(stream, event_text("state", record_to_json(&record)));
    } else if (record.state == STATE_RUNNING) {
        look_at_progress(stream);
    }
    record_fini(&record);
}

static bool is_past(struct timespec deadline)
{
    return deadline_after(0).tv_sec > deadline.tv_sec;
}

/* Nobody announces what other replicas do, so any second may have brought news. */
static enum news await_news(struct stream *stream, struct timespec deadline)
{
    struct runners *runners = queue_runners(stream->queue);
    if (!store_is_shared(queue_store(stream->queue)))
        return runners_await_news(runners, &stream->news_seen, deadline);
    enum news news = runners_await_news(runners, &stream->news_seen, deadline_after(1));
    return news == NEWS_NONE ? NEWS_SOME : news;
}

/* The connection has a thread to itself, so this may block. */
static void await_event(struct stream *stream)
{
    free(stream->text);
    stream->text = NULL;
    stream->size = stream->sent = 0;
    struct timespec deadline = deadline_after(HEARTBEAT_S);
    while (!stream->text && !stream->has_ended && !stream->has_failed) {
        enum news news = await_news(stream, deadline);
        if (news == NEWS_CLOSED)
            stream->has_ended = true;
        else if (news == NEWS_SOME)
            look_at_job(stream);
        /* News of other jobs must not put the heartbeat off. */
        if (!stream->text && !stream->has_failed && (news == NEWS_NONE || is_past(deadline)))
            send_text(stream, strdup(":\n\n"));
    }
}

static ssize_t read_block(void *context, uint64_t offset, char *block, size_t capacity)
{
    (void)offset;
    struct stream *stream = context;
    if (stream->sent == stream->size) {
        await_event(stream);
        exchange_restart_timeout(stream->exchange);
    }
    if (!stream->text)
        return stream->has_failed ? MHD_CONTENT_READER_END_WITH_ERROR
                                  : MHD_CONTENT_READER_END_OF_STREAM;
    size_t left = stream->size - stream->sent;
    size_t size = smaller(left, capacity);
    memcpy(block, stream->text + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

static void stream_destroy(void *context)
{
    struct stream *stream = context;
    free(stream->text);
    free(stream);
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    struct record record;
    if (!jobs_find(exchange, &record))
        return NULL;
    record_fini(&record);
    struct stream *stream = malloc(sizeof *stream);
    if (!stream)
        return NULL;
    *stream = (struct stream){
        .exchange = exchange, .queue = exchange->resources->queue, .state = STATE_COUNT};
    memcpy(stream->id, exchange->job_id, sizeof stream->id);
    struct MHD_Response *response = MHD_create_response_from_callback(
        MHD_SIZE_UNKNOWN, BLOCK_SIZE_BYTES, read_block, stream, stream_destroy);
    if (!response)
        stream_destroy(stream);
    response = response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/event-stream");
    response = response_with_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    /* nginx would otherwise hold events back until its buffer is full. */
    return response_with_header(response, "X-Accel-Buffering", "no");
}

const struct route route_job_events = {
    .method = "GET", .path = "/jobs/{id}/events", .respond = respond};
