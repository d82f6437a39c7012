#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "optimizer/base/bounds.h"
#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/net/s3/request.h"
#include "server/net/s3/xml.h"

#define PARTS_MAX 10000
#define ABORT_LIMIT_MS 5000

struct parts {
    const struct s3_object *object;
    int fd;
    uint64_t size;
    const char *upload_id;
};

static enum status post(struct s3_request *request, const char *root, json_t **document,
                        struct error *err)
{
    request->http.method = "POST";
    enum status status = s3_send(request, err);
    *document = NULL;
    if (!status)
        status = s3_xml_parse(&request->response, root, document, err);
    if (!status && !*document)
        status = error_set(err, STATUS_UNREACHABLE,
                           "S3 failed the upload of %s (a malformed answer)", request->object->key);
    net_response_fini(&request->response);
    return status;
}

static void write_part(FILE *list, const char *number, const char *etag)
{
    fprintf(list, "<Part><PartNumber>%s</PartNumber><ETag>", number);
    for (; *etag; etag++)
        fprintf(list, strchr("<>&", *etag) ? "&#%d;" : "%c", *etag);
    fputs("</ETag></Part>", list);
}

static enum status send_parts(const struct parts *parts, FILE *list, struct error *err)
{
    uint64_t step = parts->object->config->s3_part_bytes;
    if (step <= parts->size / PARTS_MAX)
        step = parts->size / PARTS_MAX + 1;
    enum status status = STATUS_OK;
    for (uint64_t offset = 0; !status && offset < parts->size; offset += step) {
        char number[24];
        snprintf(number, sizeof number, "%" PRIu64, offset / step + 1);
        uint64_t left = parts->size - offset;
        struct s3_request request = {
            .object = parts->object,
            .query = {{"partNumber", number}, {"uploadId", parts->upload_id}},
            .http = {.method = "PUT",
                     .has_file = true,
                     .fd = parts->fd,
                     .offset = offset,
                     .size = smaller(left, step)}};
        status = s3_send(&request, err);
        const char *etag = json_string_value(json_object_get(request.response.headers, "etag"));
        if (!status && etag)
            write_part(list, number, etag);
        else if (!status)
            status = error_set(err, STATUS_UPSTREAM, "S3 gave no ETag for part %s of %s", number,
                               parts->object->key);
        net_response_fini(&request.response);
    }
    return status;
}

static enum status send_and_complete(const struct parts *parts, struct error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *list = open_memstream(&text, &size);
    if (!list)
        return error_no_memory(err);
    fputs("<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">", list);
    enum status status = send_parts(parts, list, err);
    fputs("</CompleteMultipartUpload>", list);
    if (fclose(list) && !status)
        status = error_no_memory(err);
    struct s3_request request = {
        .object = parts->object,
        .query = {{"uploadId", parts->upload_id}},
        .http = {.headers = (const char *const[]){"Content-Type: application/xml", NULL},
                 .bytes = text,
                 .size = size}};
    json_t *result = NULL;
    if (!status)
        status = post(&request, "CompleteMultipartUploadResult", &result, err);
    /* A retry finds no upload if the first try, whose answer was lost, completed it. */
    if (status && strcmp(request.code, "NoSuchUpload") == 0)
        status = err->status = STATUS_UNREACHABLE;
    json_decref(result);
    free(text);
    return status;
}

/* Parts are kept, and billed, until this is done. So it is tried after a cancel too, briefly. */
static void abort_upload(const struct parts *parts)
{
    struct s3_object object = *parts->object;
    object.cancel = NULL;
    struct s3_request request = {
        .object = &object,
        .query = {{"uploadId", parts->upload_id}},
        .http = {.method = "DELETE", .is_single = true, .limit_ms = ABORT_LIMIT_MS}};
    struct error err;
    if (s3_send(&request, &err))
        log_event(LOG_LEVEL_ERROR, "upload_not_aborted",
                  json_pack("{so}", "error", text_to_json(err.message)));
    net_response_fini(&request.response);
}

static enum status upload_in_parts(struct parts *parts, struct error *err)
{
    struct s3_request request = {.object = parts->object, .query = {{"uploads", ""}}};
    json_t *begun;
    if (post(&request, "InitiateMultipartUploadResult", &begun, err))
        return err->status;
    parts->upload_id = s3_xml_text(begun, "UploadId");
    enum status status;
    if (*parts->upload_id) {
        status = send_and_complete(parts, err);
        if (status)
            abort_upload(parts);
    } else {
        status = error_set(err, STATUS_UPSTREAM, "S3 gave no UploadId for %s", parts->object->key);
    }
    json_decref(begun);
    return status;
}

enum status s3_upload(const struct s3_object *object, int fd, struct error *err)
{
    struct stat file;
    if (fstat(fd, &file))
        return error_from_errno(err, "measure the file to upload");
    uint64_t size = (uint64_t)file.st_size;
    if (size > object->config->s3_part_bytes)
        return upload_in_parts(&(struct parts){.object = object, .fd = fd, .size = size}, err);
    struct s3_request request = {
        .object = object, .http = {.method = "PUT", .has_file = true, .fd = fd, .size = size}};
    enum status status = s3_send(&request, err);
    net_response_fini(&request.response);
    return status;
}
