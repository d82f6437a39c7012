#include "server/job/members.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "optimizer/io/scan.h"

#define IR_VERSION_TAG 0x08

struct tracing {
    struct job *job;
    struct members *members;
    struct member *model;
    int64_t start_ms;
    char last[LOCATION_LENGTH_MAX + 1];
};

static enum status check_time(const struct tracing *tracing, struct error *err)
{
    uint64_t limit_ms = tracing->job->place.limits.time_ms;
    if (atomic_load(&tracing->job->cancel))
        return error_set(err, STATUS_CANCELLED, "the job was cancelled");
    if (limit_ms && (uint64_t)(monotonic_ms() - tracing->start_ms) > limit_ms)
        return error_set(err, STATUS_LIMIT,
                         "finding the folder's data files takes longer than job_timeout_s");
    return STATUS_OK;
}

/* Other programs load these, so no data file of ours can take their place. */
static bool is_checkpoint(const char *path)
{
    return path_ends_with(path, ".safetensors") || path_ends_with(path, ".gguf");
}

static enum status note_location(void *context, const char *location, struct error *err)
{
    struct tracing *tracing = context;
    struct member *model = tracing->model;
    if (strcmp(location, tracing->last) == 0)
        return STATUS_OK;
    snprintf(tracing->last, sizeof tracing->last, "%s", location);
    int fd;
    if (check_time(tracing, err) || data_files_open(&tracing->job->data, location, &fd, err))
        return err->status;
    struct member *file = tracing->members->items;
    while (file->file.fd != fd)
        file++;
    file->has_kept_reader |= !model->is_model || is_checkpoint(file->file.path);
    if (file->reader == model)
        return STATUS_OK;
    file->reader = model;
    file->reader_count++;
    model->data = file;
    model->data_count++;
    return STATUS_OK;
}

static bool may_be_model(const struct member *member)
{
    unsigned char first = 0;
    return member->is_model ||
           (pread(member->file.fd, &first, 1, 0) == 1 && first == IR_VERSION_TAG);
}

/* What is wrong with a model, the core says in its turn. */
static enum status trace_readers(struct job *job, struct members *members, struct error *err)
{
    struct tracing tracing = {.job = job, .members = members, .start_ms = monotonic_ms()};
    for (size_t i = 0; i < members->count; i++) {
        tracing.model = &members->items[i];
        tracing.last[0] = '\0';
        if (!may_be_model(tracing.model))
            continue;
        job->data.member = tracing.model->file.path;
        struct scan scan = {.visit = note_location, .context = &tracing};
        enum status status = scan_model(tracing.model->file.fd, &scan, err);
        if (status == STATUS_IO || status == STATUS_INTERNAL || check_time(&tracing, err))
            return err->status;
    }
    return STATUS_OK;
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct member *)one)->file.path,
                  ((const struct member *)other)->file.path);
}

enum status members_list(struct job *job, struct members *members, struct error *err)
{
    struct packed_file file;
    size_t count = 0;
    while (data_files_at(&job->data, count, &file.path, &file.fd))
        count++;
    *members = (struct members){.items = calloc(count + 1, sizeof *members->items)};
    if (!members->items)
        return error_no_memory(err);
    while (data_files_at(&job->data, members->count, &file.path, &file.fd)) {
        struct stat info;
        if (fstat(file.fd, &info) != 0)
            return error_from_errno(err, "examine a file of the folder");
        file.size = path_names_folder(file.path) ? 0 : (uint64_t)info.st_size;
        members->items[members->count++] =
            (struct member){.file = file, .is_model = path_names_model(file.path)};
        members->model_count += path_names_model(file.path);
    }
    qsort(members->items, count, sizeof *members->items, by_path);
    /* Then no data file is replaced. */
    if (job->options.external_data == EXTERNAL_DATA_KEEP)
        return STATUS_OK;
    return trace_readers(job, members, err);
}

const struct member *members_find(const struct members *members, const char *path)
{
    struct member wanted = {.file.path = path};
    return bsearch(&wanted, members->items, members->count, sizeof wanted, by_path);
}

bool member_is_kept(const struct member *member)
{
    return !member->is_model && (!member->reader_count || member->has_kept_reader);
}
