#include "server/job/delivery.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/files.h"
#include "server/base/json_print.h"
#include "server/files/tar_header.h"

#define MEMBERS_MAX 3

/* Bytes in memory, or else a file of the result. */
struct stretch {
    const char *bytes;
    enum result_file file;
    uint64_t size;
};

struct delivery {
    const struct result *result;
    uint64_t size;
    struct stretch stretches[3 * MEMBERS_MAX + 1]; /* Header, content and padding; the end mark. */
    size_t stretch_count;
    char headers[MEMBERS_MAX][TAR_BLOCK_BYTES];
    size_t member_count;
    char *report;
};

static const char zeros[2 * TAR_BLOCK_BYTES];

static void append(struct delivery *delivery, struct stretch stretch)
{
    delivery->stretches[delivery->stretch_count++] = stretch;
    delivery->size += stretch.size;
}

static struct stretch whole_file(const struct result *result, enum result_file file)
{
    return (struct stretch){.file = file, .size = result_size(result, file)};
}

static enum status append_member(struct delivery *delivery, const char *name,
                                 struct stretch content, struct error *err)
{
    char *header = delivery->headers[delivery->member_count++];
    if (tar_header_fill(header, name, content.size, err))
        return err->status;
    uint64_t padding = (TAR_BLOCK_BYTES - content.size % TAR_BLOCK_BYTES) % TAR_BLOCK_BYTES;
    append(delivery, (struct stretch){.bytes = header, .size = TAR_BLOCK_BYTES});
    append(delivery, content);
    append(delivery, (struct stretch){.bytes = zeros, .size = padding});
    return STATUS_OK;
}

static enum status lay_out_tar(struct delivery *delivery, const struct job *job, struct error *err)
{
    const struct result *result = delivery->result;
    size_t report_size;
    delivery->report = json_print_take(job_report_to_json(job), &report_size);
    if (!delivery->report)
        return error_no_memory(err);
    struct stretch report = {.bytes = delivery->report, .size = report_size};
    if (append_member(delivery, "model.onnx", whole_file(result, RESULT_MODEL), err) ||
        (delivery_needs_tar(result) &&
         append_member(delivery, DEFAULT_DATA_NAME, whole_file(result, RESULT_DATA), err)) ||
        append_member(delivery, "report.json", report, err))
        return err->status;
    append(delivery, (struct stretch){.bytes = zeros, .size = sizeof zeros});
    return STATUS_OK;
}

bool delivery_needs_tar(const struct result *result)
{
    return result_size(result, RESULT_DATA) > 0;
}

enum status delivery_create(const struct job *job, bool as_tar, struct delivery **delivery,
                            struct error *err)
{
    struct delivery *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(err);
    made->result = job->result;
    if (!as_tar)
        append(made, whole_file(job->result, RESULT_MODEL));
    enum status status = as_tar ? lay_out_tar(made, job, err) : STATUS_OK;
    if (status)
        delivery_destroy(made);
    else
        *delivery = made;
    return status;
}

uint64_t delivery_size(const struct delivery *delivery)
{
    return delivery->size;
}

enum status delivery_read(const struct delivery *delivery, uint64_t offset, char *buffer,
                          size_t size, struct error *err)
{
    if (offset > delivery->size || size > delivery->size - offset)
        return error_set(err, STATUS_INTERNAL, "a read goes past the end of the result");
    for (const struct stretch *stretch = delivery->stretches; size; stretch++) {
        if (offset >= stretch->size) {
            offset -= stretch->size;
            continue;
        }
        size_t part = stretch->size - offset < size ? (size_t)(stretch->size - offset) : size;
        if (stretch->bytes)
            memcpy(buffer, stretch->bytes + offset, part);
        else if (result_read(delivery->result, stretch->file, offset, buffer, part, err))
            return err->status;
        buffer += part;
        size -= part;
        offset = 0;
    }
    return STATUS_OK;
}

void delivery_destroy(struct delivery *delivery)
{
    free(delivery->report);
    free(delivery);
}

enum status delivery_write(const struct job *job, int fd, struct error *err)
{
    const struct result *result = job->result;
    struct delivery *delivery;
    enum status status = delivery_create(job, delivery_needs_tar(result), &delivery, err);
    if (status)
        return status;
    for (size_t i = 0; !status && i < delivery->stretch_count; i++) {
        const struct stretch *stretch = &delivery->stretches[i];
        status = stretch->bytes ? file_write(fd, "the result", stretch->bytes, stretch->size, err)
                                : result_write(result, stretch->file, fd, err);
    }
    delivery_destroy(delivery);
    return status;
}
