/* POST /optimize: receives a model, waits for its job and streams the result. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "server/base/errors.h"
#include "server/http/header.h"
#include "server/http/route.h"
#include "server/http/upload.h"
#include "server/json/report.h"

#define MEDIA_MODEL "application/octet-stream"
#define BLOCK_SIZE_BYTES ((size_t)256 << 10)

struct optimizing {
    struct job job;
    struct upload upload;
    bool wants_report;
};

static enum status name_job(struct exchange *exchange, struct error *err)
{
    unsigned char bytes[JOB_ID_BYTES];
    if (getentropy(bytes, sizeof bytes) != 0)
        return error_from_errno(err, "make a job id");
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(exchange->job_id + 2 * i, sizeof "ff", "%02x", bytes[i]);
    return STATUS_OK;
}

static enum MHD_Result add_query_option(void *context, enum MHD_ValueKind kind, const char *name,
                                        size_t name_size, const char *value, size_t value_size)
{
    (void)kind;
    struct exchange *exchange = context;
    struct optimizing *state = exchange->state;
    struct error err;
    bool is_stray_ampersand = name_size == 0 && value_size == 0;
    if (is_stray_ampersand ||
        !option_parser_add(&state->upload.options, name, value ? value : "", value_size, &err))
        return MHD_YES;
    problem_from_error(&exchange->problem, &err);
    return MHD_NO;
}

/* A tie goes to the model, since some clients list JSON beside a wildcard in every request. */
static void choose_answer(struct exchange *exchange, struct optimizing *state)
{
    const char *accept = exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT);
    double model = header_quality(accept, MEDIA_MODEL);
    double report = header_quality(accept, MEDIA_JSON);
    state->wants_report = report > model;
    if (model <= 0 && report <= 0)
        problem_set(&exchange->problem, MHD_HTTP_NOT_ACCEPTABLE, "not_acceptable",
                    "Accept must allow " MEDIA_MODEL " (the model) or " MEDIA_JSON " (the report)");
}

static enum status prepare(struct exchange *exchange, struct error *err)
{
    struct optimizing *state = malloc(sizeof *state);
    if (!state)
        return error_no_memory(err);
    job_init(&state->job);
    upload_init(&state->upload, &state->job, exchange->resources->data_dir);
    exchange->state = state;
    if (name_job(exchange, err))
        return err->status;
    return upload_begin(&state->upload, exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE),
                        err);
}

static void begin(struct exchange *exchange)
{
    struct error err;
    if (prepare(exchange, &err)) {
        problem_from_error(&exchange->problem, &err);
        return;
    }
    choose_answer(exchange, exchange->state);
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, add_query_option,
                                exchange);
}

static void receive(struct exchange *exchange, const char *bytes, size_t size)
{
    struct optimizing *state = exchange->state;
    struct error err;
    if (upload_receive(&state->upload, bytes, size, &err))
        problem_from_error(&exchange->problem, &err);
}

static ssize_t read_block(void *context, uint64_t offset, char *block, size_t capacity)
{
    const struct exchange *exchange = context;
    const struct optimizing *state = exchange->state;
    uint64_t left = result_report(state->job.result)->after.size_bytes - offset;
    size_t size = left < capacity ? (size_t)left : capacity;
    struct error err;
    if (result_read(state->job.result, offset, block, size, &err) == STATUS_OK)
        return (ssize_t)size;
    /* The 200 has gone out, so all that the client can be shown is a short body. */
    exchange_log(exchange, err.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static struct MHD_Response *model_response(struct exchange *exchange, const struct report *report)
{
    struct MHD_Response *response = MHD_create_response_from_callback(
        report->after.size_bytes, BLOCK_SIZE_BYTES, read_block, exchange, NULL);
    response = response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, MEDIA_MODEL);
    return response_with_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                                "attachment; filename=\"optimized.onnx\"");
}

static struct MHD_Response *with_counts(struct MHD_Response *response, const struct report *report)
{
    json_t *counters = report_counters_to_json(report);
    char *text = json_dumps(counters, JSON_COMPACT);
    response = response_with_header(response, "X-Fusion-Counts", text);
    free(text);
    json_decref(counters);
    return response;
}

/* curl -d @FILE drops line breaks and NULs, which makes a good model look broken. */
static void add_curl_hint(const struct exchange *exchange, struct error *err)
{
    const char *content_type = exchange_header(exchange, MHD_HTTP_HEADER_CONTENT_TYPE);
    if (err->status != STATUS_INVALID_MODEL ||
        !header_is(content_type, "application/x-www-form-urlencoded"))
        return;
    size_t used = strlen(err->message);
    snprintf(err->message + used, sizeof err->message - used,
             "; if it was sent with curl -d, which damages binary files, use -F model=@FILE");
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    struct optimizing *state = exchange->state;
    int client = MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_CONNECTION_FD)
                     ->connect_fd;
    struct error err;
    if (upload_finish(&state->upload, &err) ||
        pool_run(exchange->resources->pool, &state->job, client, &err)) {
        add_curl_hint(exchange, &err);
        problem_from_error(&exchange->problem, &err);
        return NULL;
    }
    const struct report *report = result_report(state->job.result);
    struct MHD_Response *response = state->wants_report
                                        ? response_from_json(report_to_json(report), MEDIA_JSON)
                                        : model_response(exchange, report);
    return with_counts(response, report);
}

static void end(void *context)
{
    struct optimizing *state = context;
    upload_fini(&state->upload);
    job_fini(&state->job);
    free(state);
}

const struct route route_optimize = {"POST", "/optimize", begin, receive, respond, end};
