/* POST /optimize: receives a model, waits for its job and streams the result. */
#include <stdlib.h>

#include "server/base/json_print.h"
#include "server/http/header.h"
#include "server/http/routes/attachment.h"
#include "server/http/upload/submission.h"
#include "server/job/delivery.h"
#include "server/report/report.h"
#include "server/report/verdict.h"

#define BLOCK_SIZE_BYTES ((size_t)256 << 10)

static double quality(const struct exchange *exchange, const char *media_type)
{
    return header_quality(exchange_header(exchange, MHD_HTTP_HEADER_ACCEPT), media_type);
}

/* A tie goes to the model, since some clients list JSON beside a wildcard in every request. */
static bool wants_report(const struct exchange *exchange)
{
    double json = quality(exchange, MEDIA_JSON);
    return json > quality(exchange, MEDIA_MODEL) && json > quality(exchange, MEDIA_TAR);
}

static bool wants_tar(const struct exchange *exchange)
{
    return quality(exchange, MEDIA_TAR) > quality(exchange, MEDIA_MODEL);
}

static void begin(struct exchange *exchange)
{
    submission_begin(exchange, JOB_OPTIMIZE);
    if (!exchange->problem.http_status && quality(exchange, MEDIA_MODEL) <= 0 &&
        !wants_tar(exchange) && !wants_report(exchange))
        problem_set(&exchange->problem, MHD_HTTP_NOT_ACCEPTABLE, "not_acceptable",
                    "Accept must allow " MEDIA_MODEL " (the model), " MEDIA_JSON
                    " (the report) or " MEDIA_TAR " (both)");
}

/* Belongs to a response, which is read only while its exchange lasts. */
struct download {
    const struct exchange *exchange;
    struct delivery *delivery;
};

static ssize_t read_block(void *context, uint64_t offset, char *block, size_t capacity)
{
    const struct download *download = context;
    uint64_t left = delivery_size(download->delivery) - offset;
    size_t size = left < capacity ? (size_t)left : capacity;
    struct error err;
    enum status status = delivery_read(download->delivery, offset, block, size, &err);
    exchange_restart_timeout(download->exchange);
    if (!status)
        return (ssize_t)size;
    /* The 200 has gone out, so all that the client can be shown is a short body. */
    exchange_log(download->exchange, err.message);
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static void end_download(void *context)
{
    struct download *download = context;
    delivery_destroy(download->delivery);
    free(download);
}

/* Takes the delivery. */
static struct MHD_Response *stream(const struct exchange *exchange, struct delivery *delivery)
{
    struct download *download = malloc(sizeof *download);
    if (!download) {
        delivery_destroy(delivery);
        return NULL;
    }
    *download = (struct download){exchange, delivery};
    struct MHD_Response *response = MHD_create_response_from_callback(
        delivery_size(delivery), BLOCK_SIZE_BYTES, read_block, download, end_download);
    if (!response)
        end_download(download);
    return response;
}

static struct MHD_Response *download_response(struct exchange *exchange, const struct job *job)
{
    bool as_tar = delivery_needs_tar(job) || wants_tar(exchange);
    struct delivery *delivery;
    struct error err;
    if (delivery_create(job, as_tar, &delivery, &err)) {
        problem_from_error(&exchange->problem, &err);
        return NULL;
    }
    struct MHD_Response *response = response_with_header(
        stream(exchange, delivery), MHD_HTTP_HEADER_CONTENT_TYPE, as_tar ? MEDIA_TAR : MEDIA_MODEL);
    return response_as_attachment(response, job->name, as_tar);
}

static struct MHD_Response *with_counts(struct MHD_Response *response, const struct report *report)
{
    json_t *counters = report_counters_to_json(report);
    char *text = json_text(counters, JSON_COMPACT);
    response = response_with_header(response, "X-Fusion-Counts", text);
    free(text);
    json_decref(counters);
    return response;
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    const struct job *job = submission_run(exchange, !wants_report(exchange));
    if (!job)
        return NULL;
    struct MHD_Response *response = wants_report(exchange)
                                        ? response_from_json(job_report_to_json(job), MEDIA_JSON)
                                        : download_response(exchange, job);
    if (job_verification(job))
        response = response_with_header(response, "X-Verification",
                                        verdict_name(verdict_of(job_verification(job))));
    return with_counts(response, job_report(job));
}

const struct route route_optimize = {"POST",  "/optimize",   begin, submission_receive,
                                     respond, submission_end};
