#include "server/net/s3/s3.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <curl/curl.h>

#include "server/net/s3/request.h"
#include "server/net/s3/xml.h"

#define RANGE_MAX_BYTES ((size_t)8 << 20)

/* A missing bucket is also a 404, and is a failure. */
static enum status send_to_object_if_any(struct s3_request *request, struct error *err)
{
    struct error cause;
    enum status status = s3_send(request, &cause);
    net_response_fini(&request->response);
    if (!status || strcmp(request->code, "NoSuchKey") == 0 ||
        strcmp(request->code, "NoSuchVersion") == 0)
        return STATUS_OK;
    *err = cause;
    return status;
}

enum status s3_download(const struct s3_object *object, uint64_t *budget_bytes, int *fd,
                        struct error *err)
{
    struct s3_request request = {.object = object,
                                 .query = {{"versionId", object->version}},
                                 .http.method = "GET",
                                 .budget_bytes = budget_bytes};
    enum status status = send_to_object_if_any(&request, err);
    *fd = request.fd;
    return status;
}

enum status s3_delete(const struct s3_object *object, struct error *err)
{
    struct s3_request request = {.object = object, .http.method = "DELETE"};
    return send_to_object_if_any(&request, err);
}

static enum status read_range(const struct s3_object *object, uint64_t offset, void *buffer,
                              size_t size, struct error *err)
{
    char range[64];
    snprintf(range, sizeof range, "Range: bytes=%" PRIu64 "-%" PRIu64, offset, offset + size - 1);
    struct s3_request request = {
        .object = object,
        .query = {{"versionId", object->version}},
        .http = {.method = "GET", .headers = (const char *const[]){range, NULL}}};
    enum status status = s3_send(&request, err);
    const struct net_response *response = &request.response;
    if (!status && (response->size != size || (response->http_status != 206 && offset > 0)))
        status =
            error_set(err, STATUS_UPSTREAM, "S3 did not give the %zu bytes at %" PRIu64 " of %s",
                      size, offset, object->key);
    else if (!status)
        memcpy(buffer, response->body, size);
    net_response_fini(&request.response);
    return status;
}

enum status s3_read(const struct s3_object *object, uint64_t offset, void *buffer, size_t size,
                    struct error *err)
{
    for (size_t done = 0; done < size; done += RANGE_MAX_BYTES) {
        size_t step = size - done < RANGE_MAX_BYTES ? size - done : RANGE_MAX_BYTES;
        if (read_range(object, offset + done, (char *)buffer + done, step, err))
            return err->status;
    }
    return STATUS_OK;
}

/* To be released with curl_free. */
static char *decode_key(const char *text)
{
    char *spaced = strdup(text);
    for (char *plus = spaced; plus && (plus = strchr(plus, '+'));)
        *plus = ' ';
    char *key = spaced ? curl_easy_unescape(NULL, spaced, 0, NULL) : NULL;
    free(spaced);
    return key;
}

static enum status visit_page(const json_t *page, s3_entry_fn visit, void *context,
                              struct error *err)
{
    bool is_encoded = strcmp(s3_xml_text(page, "EncodingType"), "url") == 0;
    const json_t *contents = json_object_get(page, "Contents");
    for (size_t i = 0; i < json_array_size(contents); i++) {
        const json_t *entry = json_array_get(contents, i);
        const char *key = s3_xml_text(entry, "Key");
        int64_t modified_ms;
        if (!*key || !s3_parse_time(s3_xml_text(entry, "LastModified"), &modified_ms))
            return error_set(err, STATUS_UPSTREAM, "S3 listed an object without a key or a time");
        char *decoded = is_encoded ? decode_key(key) : NULL;
        if (is_encoded && !decoded)
            return error_no_memory(err);
        enum status status =
            visit(context, decoded ? decoded : key, strtoull(s3_xml_text(entry, "Size"), NULL, 10),
                  modified_ms, err);
        curl_free(decoded);
        if (status)
            return status;
    }
    return STATUS_OK;
}

/* Keys come encoded, because XML cannot hold every character that they can. */
static enum status get_page(const struct s3_object *prefix, const char *token, json_t **page,
                            struct error *err)
{
    struct s3_request request = {.object = prefix,
                                 .is_for_bucket = true,
                                 .query = {{"continuation-token", token},
                                           {"encoding-type", "url"},
                                           {"list-type", "2"},
                                           {"prefix", prefix->key}},
                                 .http.method = "GET"};
    enum status status = s3_send(&request, err);
    *page = NULL;
    if (!status)
        status = s3_xml_parse(&request.response, "ListBucketResult", page, err);
    net_response_fini(&request.response);
    if (!status && !*page)
        return error_set(err, STATUS_UPSTREAM, "S3's listing of %s is malformed", prefix->bucket);
    return status;
}

enum status s3_list(const struct s3_object *prefix, s3_entry_fn visit, void *context,
                    struct error *err)
{
    json_t *previous = NULL; /* Holds the token. */
    const char *token = NULL;
    enum status status;
    do {
        json_t *page;
        status = get_page(prefix, token, &page, err);
        if (!status)
            status = visit_page(page, visit, context, err);
        bool goes_on = !status && strcmp(s3_xml_text(page, "IsTruncated"), "true") == 0;
        const char *next = goes_on ? s3_xml_text(page, "NextContinuationToken") : NULL;
        if (next && (!*next || (token && strcmp(next, token) == 0)))
            status = error_set(err, STATUS_UPSTREAM, "S3's listing of %s does not advance",
                               prefix->bucket);
        json_decref(previous);
        previous = page;
        token = next;
    } while (!status && token);
    json_decref(previous);
    return status;
}
