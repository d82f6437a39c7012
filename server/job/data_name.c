#include "server/job/data_name.h"

#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/job/folder.h"

#define SUFFIX_MAX_BYTES 32

static int folder_length(const char *path)
{
    return (int)(path_file_name(path) - path);
}

void data_name_as_asked(struct job *job, const char *model)
{
    const char *asked = job->options.data_name;
    int before_star = (int)strcspn(asked, "*");
    bool has_star = asked[before_star] != '\0';
    snprintf(job->data_path, sizeof job->data_path, "%.*s%.*s%s%s", folder_length(model), model,
             before_star, asked, has_star ? path_file_name(model) : "",
             asked + before_star + has_star);
    job->data_name = job->data_path + folder_length(model);
}

/* What the model's data file adds to the model's name, as in model.onnx_data. Else NULL. */
static const char *suffix_of(const struct member *model)
{
    size_t length = strlen(model->file.path);
    if (!model->is_model || model->data_count != 1 ||
        strncmp(model->data->file.path, model->file.path, length) != 0)
        return NULL;
    const char *suffix = model->data->file.path + length;
    return *suffix && strlen(suffix) <= SUFFIX_MAX_BYTES && !strchr(suffix, '/') ? suffix : NULL;
}

static const char *usual_suffix(const struct members *members)
{
    for (size_t i = 0; i < members->count; i++) {
        const char *suffix = suffix_of(&members->items[i]);
        if (suffix)
            return suffix;
    }
    return ".data";
}

/* A file that one other model reads is left for that model's result. */
static bool is_free(const struct job_folder *folder, const char *path)
{
    const struct member *old = members_find(&folder->members, path);
    if (json_object_get(folder->claimed, path))
        return false;
    return !old || (!old->is_model && !member_is_kept(old) &&
                    (old->reader == folder->model || old->reader_count > 1));
}

void data_name_choose(struct job *job)
{
    const struct job_folder *folder = job->folder;
    const struct member *model = folder->model;
    const char *path = model->file.path;
    if (*job->options.data_name) {
        data_name_as_asked(job, path);
        return;
    }
    job->data_name = job->data_path + folder_length(path);
    const char *own = model->data_count == 1 ? model->data->file.path : NULL;
    if (own && model->data->reader_count == 1 && is_free(folder, own) &&
        strncmp(own, path, (size_t)folder_length(path)) == 0) {
        snprintf(job->data_path, sizeof job->data_path, "%s", own);
        return;
    }
    const char *suffix = usual_suffix(&folder->members);
    snprintf(job->data_path, sizeof job->data_path, "%s%s", path, suffix);
    for (unsigned number = 1; !is_free(folder, job->data_path); number++)
        snprintf(job->data_path, sizeof job->data_path, "%s.%u%s", path, number, suffix);
}

enum status data_name_claim(struct job *job, struct error *err)
{
    struct job_folder *folder = job->folder;
    const struct member *old = members_find(&folder->members, job->data_path);
    if (json_object_get(folder->claimed, job->data_path) ||
        (old && (old->is_model || member_is_kept(old))))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"data_name\" gives %.200s, which the folder has already; a * in it "
                         "stands for each model's name, as in *_data",
                         job->data_path);
    if (!folder->claimed)
        folder->claimed = json_object();
    return json_object_set_new_nocheck(folder->claimed, job->data_path, json_null()) == 0
               ? STATUS_OK
               : error_no_memory(err);
}
