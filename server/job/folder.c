#include "server/job/folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/json_build.h"
#include "server/base/json_print.h"
#include "server/base/text.h"
#include "server/job/acceptance.h"
#include "server/job/data_name.h"
#include "server/job/narrowing.h"
#include "server/report/block.h"
#include "server/report/require.h"
#include "server/report/totals.h"

/* Each may take all that the limits on verifying and searching allow. */
#define MODELS_MAX 256

/* About how much more memory than its text a report takes. */
#define REPORT_GROWTH 16

#define REPORT_NAME "report.json"
#define SPARE_REPORT_NAME "onnxfuse-report.json"

/* A model that came by itself joins the files that came with it. */
static enum status take_lone_model(struct job *job, struct error *err)
{
    char name[sizeof job->name];
    memcpy(name, job->name, sizeof name);
    path_restore(name);
    const char *path = path_leaves_folder(name) ? path_file_name(name) : name;
    path = path_names_model(path) ? path : "model.onnx";
    if (data_files_has(&job->data, path))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "two parts are named \"%.200s\"; give each its path in the folder: "
                         "-F 'model=@FILE;filename=PATH'",
                         path);
    int fd = job->model_fd;
    job->model_fd = -1;
    return data_files_take(&job->data, path, fd, err);
}

enum status folder_begin(struct job *job, struct error *err)
{
    struct job_folder *folder = job->folder = calloc(1, sizeof *folder);
    if (!folder)
        return error_no_memory(err);
    folder->options = job->options;
    folder->absent = job->options.required;
    totals_init(&folder->totals, &job->options);
    if ((job->model_fd >= 0 && take_lone_model(job, err)) ||
        members_list(job, &folder->members, err))
        return err->status;
    const struct members *members = &folder->members;
    if (!members->model_count)
        return error_set(err, STATUS_NOT_ONNX, "the folder has no file whose name ends in .onnx");
    if (members->model_count > MODELS_MAX)
        return error_set(err, STATUS_LIMIT, "the folder has %zu models, and a job takes %d",
                         members->model_count, MODELS_MAX);
    folder->reports = json_object();
    folder->files = calloc(members->count + members->model_count + 1, sizeof *folder->files);
    if (!folder->reports || !folder->files)
        return error_no_memory(err);
    return narrowing_check(job, err);
}

enum status folder_enter(struct job *job, const struct member *model, struct error *err)
{
    struct job_folder *folder = job->folder;
    const struct report *totals = &folder->totals;
    uint64_t limit_ms = job->place.limits.time_ms;
    folder->aside_ms += job->samples_ms + job->search_ms + job->verify_ms;
    job_forget_model(job);
    if (limit_ms && totals->read_ms + totals->passes_ms + totals->plan_ms > (double)limit_ms)
        return error_set(err, STATUS_LIMIT, "the models before it have used up job_timeout_s");
    folder->model = model;
    folder->turns++;
    job->options = folder->options;
    job->data.member = model->file.path;
    job->model_fd = fcntl(model->file.fd, F_DUPFD_CLOEXEC, 0);
    if (job->model_fd < 0)
        return error_from_errno(err, "keep a model open");
    /* A loader may expect the data file, as transformers.js does by its configuration. */
    if (model->data_count && job->options.external_data == EXTERNAL_DATA_AUTO)
        job->options.external_data = EXTERNAL_DATA_ALWAYS;
    data_name_choose(job);
    return narrowing_apply(job, err);
}

uint64_t folder_excuse(struct job *job)
{
    struct job_folder *folder = job->folder;
    uint64_t absent = 0;
    for (size_t pass = 0; pass < pass_count(); pass++) {
        if (require_shortfall(result_report(job->result), pass) == SHORTFALL_NO_OPERATOR)
            absent |= PASS_BIT(pass);
    }
    folder->absent &= absent;
    return folder->turns < folder->members.model_count ? absent : absent & ~folder->absent;
}

static enum status keep_block(struct job_folder *folder, const struct repeated_block *block,
                              struct error *err)
{
    if (block->repeats <= folder->block_repeats)
        return STATUS_OK;
    json_decref(folder->block);
    folder->block = block_to_json(block);
    folder->block_repeats = block->repeats;
    return folder->block ? STATUS_OK : error_no_memory(err);
}

enum status folder_add_report(struct job *job, struct error *err)
{
    struct job_folder *folder = job->folder;
    json_t *path = text_to_json(folder->model->file.path);
    json_t *report = job_model_report_to_json(job);
    folder->report_bytes += REPORT_GROWTH * json_dumpb(report, NULL, 0, JSON_COMPACT);
    bool is_added = json_object_set_new(folder->reports, json_string_value(path), report) == 0;
    json_decref(path);
    if (!is_added)
        return error_no_memory(err);
    uint64_t limit = job->place.limits.memory_bytes;
    if (limit && folder->report_bytes > limit)
        return error_set(err, STATUS_LIMIT, "the reports so far take more than job_memory_bytes");
    totals_add(&folder->totals, result_report(job->result));
    return keep_block(folder, &result_report(job->result)->block, err);
}

static enum status create_file(const struct job *job, const char *path, uint64_t size, int *fd,
                               struct error *err)
{
    struct job_folder *folder = job->folder;
    const struct ends *ends = &job->ends;
    if (ends->create_file ? ends->create_file(ends->context, path, fd, err)
                          : file_open_nameless(job->place.folder, fd, err))
        return err->status;
    if (data_files_take(&folder->made, path, *fd, err))
        return err->status;
    struct packed_file *file = &folder->files[folder->file_count++];
    data_files_at(&folder->made, 0, &file->path, &file->fd);
    file->size = size;
    return STATUS_OK;
}

static enum status write_file(const struct job *job, enum result_file file, const char *path,
                              struct error *err)
{
    int fd;
    if (create_file(job, path, result_size(job->result, file), &fd, err))
        return err->status;
    return result_write(job->result, file, fd, err);
}

enum status folder_add_result(struct job *job, struct error *err)
{
    struct job_folder *folder = job->folder;
    bool has_data = result_size(job->result, RESULT_DATA) > 0;
    if (has_data && data_name_claim(job, err))
        return err->status;
    if (job->ends.needs_no_spill)
        return STATUS_OK;
    /* Models that share their data can make far more than was sent. */
    uint64_t limit = job->place.limits.spill_bytes;
    folder->made_bytes += result_report(job->result)->after.size_bytes;
    if (limit && folder->made_bytes > limit)
        return error_set(err, STATUS_LIMIT,
                         "the results take more than %" PRIu64 " bytes, the limit max_upload_bytes",
                         limit);
    if (has_data && write_file(job, RESULT_DATA, job->data_path, err))
        return err->status;
    return write_file(job, RESULT_MODEL, folder->model->file.path, err);
}

static int by_path(const void *one, const void *other)
{
    return strcmp(((const struct packed_file *)one)->path,
                  ((const struct packed_file *)other)->path);
}

void folder_end(struct job *job, enum status status)
{
    struct job_folder *folder = job->folder;
    if (!folder)
        return;
    job->options = folder->options;
    job->verify_ms += folder->aside_ms;
    folder->has_report = !status || acceptance_refused(status);
    if (status)
        return;
    job_forget_result(job);
    for (size_t i = 0; i < folder->members.count; i++) {
        if (member_is_kept(&folder->members.items[i]))
            folder->files[folder->file_count++] = folder->members.items[i].file;
    }
    qsort(folder->files, folder->file_count, sizeof *folder->files, by_path);
}

/* Ours start with these keys, and a user's own report.json does not. */
static bool is_earlier_report(const struct packed_file *file)
{
    char head[4096] = {0};
    return pread(file->fd, head, sizeof head - 1, 0) > 0 &&
           strncmp(head, "{\n  \"target\": ", strlen("{\n  \"target\": ")) == 0 &&
           strstr(head, "\n  \"passes\": [") && strstr(head, "\n  \"assume\": [");
}

static struct packed_file *file_named(const struct job_folder *folder, const char *path)
{
    for (size_t i = 0; i < folder->file_count; i++) {
        if (strcmp(folder->files[i].path, path) == 0)
            return &folder->files[i];
    }
    return NULL;
}

enum status folder_enclose_report(const struct job *job, struct error *err)
{
    struct job_folder *folder = job->folder;
    struct packed_file *old = file_named(folder, REPORT_NAME);
    const char *name = old && !is_earlier_report(old) ? SPARE_REPORT_NAME : REPORT_NAME;
    if ((old = file_named(folder, name)))
        memmove(old, old + 1, (size_t)(folder->files + --folder->file_count - old) * sizeof *old);
    size_t size;
    char *text = json_print_take(job_report_to_json(job), &size);
    if (!text)
        return error_no_memory(err);
    int fd;
    bool has_failed =
        create_file(job, name, size, &fd, err) || file_write(fd, "the report", text, size, err);
    free(text);
    return has_failed ? err->status : STATUS_OK;
}

void folder_destroy(struct job_folder *folder)
{
    if (!folder)
        return;
    free(folder->members.items);
    json_decref(folder->reports);
    json_decref(folder->block);
    data_files_fini(&folder->made);
    json_decref(folder->claimed);
    free(folder->files);
    free(folder);
}
