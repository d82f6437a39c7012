/* GET /jobs/{id}/model: the stored result, whole or one range of it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/base/json_print.h"
#include "server/http/routes/attachment.h"
#include "server/http/routes/jobs.h"
#include "server/http/routes/relay.h"
#include "server/http/routes/stored_file.h"
#include "server/report/verdict.h"
#include "server/store/record_json.h"

struct range {
    uint64_t start, end; /* The end is excluded. */
};

/* Leaves `number` alone if there are no digits. A number that is too large saturates. */
static bool take_number(const char **text, uint64_t *number)
{
    size_t length = strspn(*text, "0123456789");
    if (length)
        *number = strtoull(*text, NULL, 10);
    *text += length;
    return length > 0;
}

/* False for what RFC 9110 lets a server ignore: other units, bad syntax, several ranges. */
static bool parse_range(const char *text, uint64_t size, struct range *range)
{
    if (!text || strncasecmp(text, "bytes=", strlen("bytes=")) != 0)
        return false;
    text += strlen("bytes=");
    uint64_t first = 0;
    uint64_t last = UINT64_MAX;
    bool has_first = take_number(&text, &first);
    if (*text++ != '-')
        return false;
    bool has_last = take_number(&text, &last);
    if (*text || last < first || (!has_first && !has_last))
        return false;
    if (has_first)
        *range = (struct range){first, last < size ? last + 1 : size};
    else
        *range = (struct range){last < size ? size - last : 0, size};
    return true;
}

static struct MHD_Response *file_response(struct exchange *exchange, const struct record *record,
                                          struct range range)
{
    struct store *store = queue_store(exchange->resources->queue);
    struct MHD_Response *response =
        store->ops->open_result
            ? stored_file_response(exchange, store, record, range.start, range.end)
            : relay_response(exchange, store, record, range.start, range.end);
    response =
        response_with_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, record_media_type(record));
    return response_as_attachment(response, record->name, record->result_is_tar);
}

/* Made here, as a problem that the exchange answers with could not have a Content-Range. */
static struct MHD_Response *refuse_range(struct exchange *exchange, long long size)
{
    struct problem problem = {0};
    problem_set(&problem, MHD_HTTP_RANGE_NOT_SATISFIABLE, "range_not_satisfiable",
                "the range has none of the result's %lld bytes", size);
    exchange->http_status = problem.http_status;
    char whole[32];
    snprintf(whole, sizeof whole, "bytes */%lld", size);
    return response_with_header(
        response_from_json(problem_to_json(&problem), "application/problem+json"),
        MHD_HTTP_HEADER_CONTENT_RANGE, whole);
}

static struct MHD_Response *ranged_response(struct exchange *exchange, const struct record *record,
                                            const char *tag)
{
    long long size = record->result_bytes;
    struct range range = {0, (uint64_t)size};
    const char *condition = exchange_header(exchange, MHD_HTTP_HEADER_IF_RANGE);
    if ((condition && strcmp(condition, tag) != 0) ||
        !parse_range(exchange_header(exchange, MHD_HTTP_HEADER_RANGE), range.end, &range))
        return file_response(exchange, record, range);
    if (range.start >= range.end)
        return refuse_range(exchange, size);
    char part[80];
    snprintf(part, sizeof part, "bytes %llu-%llu/%lld", (unsigned long long)range.start,
             (unsigned long long)range.end - 1, size);
    exchange->http_status = MHD_HTTP_PARTIAL_CONTENT;
    return response_with_header(file_response(exchange, record, range),
                                MHD_HTTP_HEADER_CONTENT_RANGE, part);
}

static struct MHD_Response *result_response(struct exchange *exchange, const struct record *record)
{
    enum verdict verdict = VERDICT_COUNT;
    if (json_is_true(json_object_get(record->options, "verify"))) {
        json_t *report = jobs_load_report(exchange);
        if (!report)
            return NULL;
        verdict = verdict_of(json_object_get(report, "verification"));
        json_decref(report);
    }
    /* A result never changes, so the job's id is a strong validator. */
    char tag[RECORD_ID_LENGTH + sizeof "\"\""];
    snprintf(tag, sizeof tag, "\"%s\"", record->id);
    struct MHD_Response *response = ranged_response(exchange, record, tag);
    response = response_with_header(response, MHD_HTTP_HEADER_ETAG, tag);
    response = response_with_header(response, MHD_HTTP_HEADER_ACCEPT_RANGES, "bytes");
    if (verdict != VERDICT_COUNT)
        response = response_with_header(response, "X-Verification", verdict_name(verdict));
    char *counters = json_text(record->counters, JSON_COMPACT);
    response = response_with_header(response, "X-Fusion-Counts", counters);
    free(counters);
    return response;
}

static struct MHD_Response *respond(struct exchange *exchange)
{
    struct record record;
    if (!jobs_find(exchange, &record))
        return NULL;
    struct MHD_Response *response = NULL;
    if (record.result_bytes)
        response = result_response(exchange, &record);
    else
        jobs_refuse_part(exchange, &record, "model");
    record_fini(&record);
    return response;
}

const struct route route_job_model = {
    .method = "GET", .path = "/jobs/{id}/model", .respond = respond};
