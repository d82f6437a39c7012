#include "server/job/narrowing.h"

#include <string.h>

#include "server/job/candidate.h"
#include "server/job/folder.h"

typedef bool (*takes_fn)(const struct inspection *model, const char *item);

static bool takes_output(const struct inspection *model, const char *item)
{
    for (size_t i = 0; i < model->outputs.count; i++) {
        if (strcmp(model->outputs.items[i].name, item) == 0)
            return true;
    }
    return false;
}

static bool is_size_of(const char *item, const char *name)
{
    size_t length = (size_t)(strrchr(item, '=') - item);
    return name && strncmp(name, item, length) == 0 && !name[length];
}

static bool takes_size(const struct inspection *model, const char *item)
{
    for (size_t i = 0; i < model->inputs.count; i++) {
        const struct port *input = &model->inputs.items[i];
        if (is_size_of(item, input->name))
            return true;
        for (size_t axis = 0; axis < input->dims.count; axis++) {
            if (is_size_of(item, input->dims.items[axis].symbol))
                return true;
        }
    }
    return false;
}

static void filter(char list[KEEP_NAMES_BYTES], takes_fn takes, const struct inspection *model,
                   bool keeps_taken)
{
    char *out = list;
    for (const char *item = list; *item;) {
        size_t size = strlen(item) + 1;
        if (takes(model, item) == keeps_taken)
            out = (char *)memmove(out, item, size) + size;
        item += size;
    }
    memset(out, 0, KEEP_NAMES_BYTES - (size_t)(out - list));
}

/* Of the job's present model. */
static enum status filter_options(struct job *job, struct options *options, bool keeps_taken,
                                  struct error *err)
{
    struct candidate candidate = {.only_inspects = true};
    if (candidate_make(job, &candidate, err))
        return err->status;
    filter(options->outputs, takes_output, result_inspection(candidate.result), keeps_taken);
    filter(options->shapes, takes_size, result_inspection(candidate.result), keeps_taken);
    result_destroy(candidate.result);
    return STATUS_OK;
}

/* For a single model, the core has the better words. */
static bool applies(const struct job *job, const struct options *options)
{
    return job->folder->members.model_count > 1 && (*options->outputs || *options->shapes);
}

enum status narrowing_check(struct job *job, struct error *err)
{
    const struct members *members = &job->folder->members;
    struct options *left = &job->options;
    for (size_t i = 0; i < members->count && applies(job, left); i++) {
        const struct packed_file *file = &members->items[i].file;
        if (!members->items[i].is_model)
            continue;
        job->data.member = file->path;
        job->model_fd = file->fd;
        enum status status = filter_options(job, left, false, err);
        job->model_fd = -1;
        if (status)
            return error_at(err, file->path);
    }
    if (!applies(job, left))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION,
                     "\"%s\" has \"%.200s\", which names no %s of any model in the folder",
                     *left->outputs ? "outputs" : "shapes",
                     *left->outputs ? left->outputs : left->shapes,
                     *left->outputs ? "output" : "input or dim");
}

enum status narrowing_apply(struct job *job, struct error *err)
{
    return applies(job, &job->options) ? filter_options(job, &job->options, true, err) : STATUS_OK;
}
