#include "server/cli/folder_ends.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/cli/folder_input.h"
#include "server/cli/input.h"
#include "server/cli/links.h"
#include "server/cli/old_folder.h"
#include "server/cli/summary.h"
#include "server/files/archive_writer.h"
#include "server/job/delivery.h"
#include "server/job/folder.h"
#include "server/job/unpack.h"

static enum status fetch_file(struct folder_ends *ends, bool wants_model, struct error *err)
{
    struct job *job = ends->job;
    bool was_archive;
    job->options.folder = !wants_model;
    if (input_open(ends->args->input, &job->model_fd, err) ||
        job_unpack(job, ends->config, true, &was_archive, err))
        return err->status;
    if (was_archive)
        return STATUS_OK;
    job->options.folder = false;
    job->data.model_path = ends->args->input;
    if (ends->args->options.folder)
        return error_set(err, STATUS_INVALID_OPTION,
                         "--folder needs a folder or an archive, and %.400s is neither",
                         ends->args->input);
    return STATUS_OK;
}

enum status folder_ends_fetch(struct folder_ends *ends, struct error *err)
{
    const struct optimize_args *args = ends->args;
    struct job *job = ends->job;
    bool wants_model = args->output && !args->options.folder && path_names_model(args->output) &&
                       !path_is_folder(args->output);
    struct folder_input input = {
        args->input, ends->config->max_parts, {args->output, args->report}};
    bool is_folder = path_is_folder(args->input);
    if (!is_folder && fetch_file(ends, wants_model, err))
        return err->status;
    job->options.folder |= is_folder;
    if (job->options.folder && wants_model)
        return error_set(err, STATUS_INVALID_OPTION,
                         "%.200s %s, so the result is a folder; give -o a folder's name, or one "
                         "that ends in .tar or .zip",
                         args->input, is_folder ? "is a folder" : "has several models");
    return is_folder ? folder_input_open(&input, &job->data, err) : STATUS_OK;
}

static enum status check_old(struct folder_ends *ends, bool *holds_source, struct error *err)
{
    return old_folder_check(ends->folder.path, &ends->job->folder->members, ends->config->max_parts,
                            holds_source, err);
}

static enum status prepare(void *context, struct error *err)
{
    bool holds_source;
    return check_old(context, &holds_source, err);
}

/* A member of an archive has no mode of its own. */
static mode_t mode_like(const struct folder_ends *ends, int fd)
{
    struct stat info;
    return ends->folder.source && fstat(fd, &info) == 0 ? info.st_mode & 0777 : 0666;
}

static enum status create_file(void *context, const char *path, int *fd, struct error *err)
{
    struct folder_ends *ends = context;
    return folder_output_create(&ends->folder, path, mode_like(ends, ends->job->model_fd), fd, err);
}

static enum status copy_file(struct folder_ends *ends, const struct packed_file *file,
                             struct error *err)
{
    int fd;
    enum status status =
        folder_output_create(&ends->folder, file->path, mode_like(ends, file->fd), &fd, err);
    if (fd < 0)
        return status;
    status = packed_file_copy(file, fd, ends->folder.path, err);
    /* Network file systems report a failed write only now. */
    return close(fd) != 0 && !status ? file_error(err, "write", ends->folder.path) : status;
}

static enum status fill_folder(void *context, struct error *err)
{
    struct folder_ends *ends = context;
    const struct job_folder *folder = ends->job->folder;
    for (const struct packed_file *file = folder->files; file < folder->files + folder->file_count;
         file++) {
        if (!data_files_has(&folder->made, file->path)) {
            if (copy_file(ends, file, err))
                return err->status;
        } else if (close(dup(file->fd)) != 0) { /* As above. The job closes its own later. */
            return file_error(err, "write", ends->folder.path);
        }
    }
    return STATUS_OK;
}

static enum status write_archive(void *context, struct error *err)
{
    const struct folder_ends *ends = context;
    const struct job_folder *folder = ends->job->folder;
    const struct output *archive = ends->archive;
    return path_names_archive(archive->path)
               ? archive_pack(folder->files, folder->file_count, archive->path, archive->fd, err)
               : delivery_write(ends->job, archive->fd, err);
}

static void tell(void *context, const char *path, bool is_accepted)
{
    const struct folder_ends *ends = context;
    const struct job *job = ends->job;
    if (ends->args->is_quiet || ends->args->as_json)
        return;
    FILE *stream = optimize_args_take_stdout(ends->args) ? stderr : stdout;
    progress_fini(ends->progress);
    fputs("== ", stream);
    text_print(stream, path);
    fputc('\n', stream);
    summary_print_model(stream, job, is_accepted);
    fputc('\n', stream);
    fflush(stream);
}

/* It would go with the folder that is replaced. */
static enum status check_report(const struct folder_ends *ends, struct error *err)
{
    const char *report = ends->args->report;
    const char *root = ends->folder.path;
    char parent[PATH_MAX];
    char real[PATH_MAX];
    if (!report || output_is_stdout(report) || !path_beside(report, ".", parent) ||
        !realpath(parent, real) || *root != '/' || strncmp(real, root, strlen(root)) != 0 ||
        (real[strlen(root)] && real[strlen(root)] != '/'))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION, "--report %.300s must lie outside the result",
                     report);
}

enum status folder_ends_open(struct folder_ends *ends, struct error *err)
{
    const char *output = ends->args->output;
    struct ends *own = &ends->job->ends;
    *own = (struct ends){
        .tell = tell, .context = ends, .needs_no_spill = !output, .writes_once = output != NULL};
    if (!output)
        return STATUS_OK;
    struct stat info;
    bool is_stream = output_is_stdout(output) || path_descriptor(output) >= 0 ||
                     (stat(output, &info) == 0 && !S_ISREG(info.st_mode));
    if (!path_is_folder(output) && (is_stream || path_names_archive(output))) {
        own->publish = write_archive;
        return output_open(ends->archive, output, err);
    }
    own->prepare = prepare;
    own->create_file = create_file;
    own->publish = fill_folder;
    ends->folder.source = path_is_folder(ends->args->input) ? ends->args->input : NULL;
    return folder_output_open(&ends->folder, output, err) ? err->status : check_report(ends, err);
}

static enum status commit_folder(void *folder, struct error *err)
{
    return folder_output_commit(folder, err);
}

enum status folder_ends_commit(struct folder_ends *ends, struct output *report, struct error *err)
{
    bool holds_source;
    /* Again, as the job may have taken minutes. The source could not be made again. */
    if (check_old(ends, &holds_source, err) ||
        (holds_source && folder_output_sync(&ends->folder, err)))
        return err->status;
    struct output none;
    output_init(&none);
    return output_commit(&none, &none, report, &(struct last_step){commit_folder, &ends->folder},
                         err);
}
