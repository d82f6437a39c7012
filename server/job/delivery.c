#include "server/job/delivery.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/bounds.h"
#include "server/base/files.h"
#include "server/base/json_print.h"
#include "server/files/tar_header.h"
#include "server/job/folder.h"

#define MODEL_MEMBERS 3

/* Bytes in memory, or a file of a folder, or else a file of the result. */
struct stretch {
    const char *bytes;
    const struct packed_file *packed;
    enum result_file file;
    uint64_t size;
    char *owned;
};

struct delivery {
    const struct result *result;
    uint64_t size;
    char *report;
    size_t stretch_count;
    struct stretch stretches[]; /* Each member's header, content and padding; the end mark. */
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
    char header[TAR_HEADER_MAX_BYTES];
    size_t size;
    if (tar_header_fill(header, name, content.size, &size, err))
        return err->status;
    char *copy = malloc(size);
    if (!copy)
        return error_no_memory(err);
    memcpy(copy, header, size);
    uint64_t padding = (TAR_BLOCK_BYTES - content.size % TAR_BLOCK_BYTES) % TAR_BLOCK_BYTES;
    append(delivery, (struct stretch){.bytes = copy, .size = size, .owned = copy});
    append(delivery, content);
    append(delivery, (struct stretch){.bytes = zeros, .size = padding});
    return STATUS_OK;
}

static enum status lay_out_model(struct delivery *delivery, const struct job *job,
                                 struct error *err)
{
    const struct result *result = delivery->result;
    size_t report_size;
    delivery->report = json_print_take(job_report_to_json(job), &report_size);
    if (!delivery->report)
        return error_no_memory(err);
    struct stretch report = {.bytes = delivery->report, .size = report_size};
    const char *data_name = job->data_name ? job->data_name : DEFAULT_DATA_NAME;
    if (append_member(delivery, "model.onnx", whole_file(result, RESULT_MODEL), err) ||
        (delivery_needs_tar(job) &&
         append_member(delivery, data_name, whole_file(result, RESULT_DATA), err)))
        return err->status;
    return append_member(delivery, "report.json", report, err);
}

static enum status lay_out_folder(struct delivery *delivery, const struct job_folder *folder,
                                  struct error *err)
{
    for (size_t i = 0; i < folder->file_count; i++) {
        const struct packed_file *file = &folder->files[i];
        if (append_member(delivery, file->path,
                          (struct stretch){.packed = file, .size = file->size}, err))
            return err->status;
    }
    return STATUS_OK;
}

bool delivery_needs_tar(const struct job *job)
{
    return job->folder || result_size(job->result, RESULT_DATA) > 0;
}

enum status delivery_create(const struct job *job, bool as_tar, struct delivery **delivery,
                            struct error *err)
{
    size_t members = job->folder ? job->folder->file_count : MODEL_MEMBERS;
    struct delivery *made = calloc(1, sizeof *made + (3 * members + 1) * sizeof *made->stretches);
    if (!made)
        return error_no_memory(err);
    made->result = job->result;
    enum status status = job->folder ? lay_out_folder(made, job->folder, err)
                         : as_tar    ? lay_out_model(made, job, err)
                                     : STATUS_OK;
    append(made, as_tar ? (struct stretch){.bytes = zeros, .size = sizeof zeros}
                        : whole_file(job->result, RESULT_MODEL));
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
        size_t part = smaller(stretch->size - offset, size);
        if (stretch->bytes)
            memcpy(buffer, stretch->bytes + offset, part);
        else if (stretch->packed
                     ? packed_file_read(stretch->packed, offset, buffer, part, err)
                     : result_read(delivery->result, stretch->file, offset, buffer, part, err))
            return err->status;
        buffer += part;
        size -= part;
        offset = 0;
    }
    return STATUS_OK;
}

void delivery_destroy(struct delivery *delivery)
{
    for (size_t i = 0; i < delivery->stretch_count; i++)
        free(delivery->stretches[i].owned);
    free(delivery->report);
    free(delivery);
}

enum status delivery_write(const struct job *job, int fd, struct error *err)
{
    struct delivery *delivery;
    enum status status = delivery_create(job, delivery_needs_tar(job), &delivery, err);
    if (status)
        return status;
    for (size_t i = 0; !status && i < delivery->stretch_count; i++) {
        const struct stretch *stretch = &delivery->stretches[i];
        if (stretch->bytes)
            status = file_write(fd, "the result", stretch->bytes, stretch->size, err);
        else if (stretch->packed)
            status = packed_file_copy(stretch->packed, fd, "the result", err);
        else
            status = result_write(job->result, stretch->file, fd, err);
    }
    delivery_destroy(delivery);
    return status;
}
