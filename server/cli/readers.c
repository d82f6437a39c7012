#include "server/cli/readers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/optimizer.h"
#include "server/base/files.h"
#include "server/cli/links.h"
#include "server/cli/output.h"

/* Nothing else is opened: a pipe would block or lose its bytes, and a device may act. */
static bool is_regular(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

/* Leaves `model` NULL unless the file is a model that we may read. Its name proves nothing. */
static enum status inspect_file(const char *path, struct result **model, struct error *err)
{
    *model = NULL;
    if (!is_regular(path))
        return STATUS_OK;
    struct request request = {.model_fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};
    if (request.model_fd < 0)
        return errno == EACCES || errno == ENOENT ? STATUS_OK : file_error(err, "open", path);
    struct error cause;
    enum status status = inspect(&request, model, &cause);
    close(request.model_fd);
    if (!status || status == STATUS_NOT_ONNX || status == STATUS_INVALID_MODEL ||
        status == STATUS_LIMIT)
        return STATUS_OK;
    return error_set(err, status, "cannot tell which files %.200s needs: %.250s", path,
                     cause.message);
}

static bool refers_to(const struct inspection *inspection, const char *model, const char *file)
{
    for (size_t i = 0; i < inspection->external_files.count; i++) {
        char path[PATH_MAX];
        if (path_beside(model, inspection->external_files.items[i]->location, path) &&
            path_leads_through(path, file))
            return true;
    }
    return false;
}

enum status readers_include(const char *file, const char *model, bool *included, struct error *err)
{
    struct result *result;
    if (inspect_file(model, &result, err))
        return err->status;
    *included = result && refers_to(result_inspection(result), model, file);
    result_destroy(result);
    return STATUS_OK;
}

static enum status search(DIR *folder, const char *file, const char *replaced,
                          char reader[PATH_MAX], struct error *err)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            reader[0] = '\0';
            return errno ? file_error(err, "list the folder of", file) : STATUS_OK;
        }
        if (strncmp(entry->d_name, DRAFT_PREFIX, strlen(DRAFT_PREFIX)) == 0 ||
            !path_beside(file, entry->d_name, reader))
            continue;
        bool included = false;
        if (readers_include(file, reader, &included, err))
            return err->status;
        if (included && !(replaced && path_leads_through(reader, replaced)))
            return STATUS_OK;
    }
}

enum status readers_find(const char *file, const char *replaced, char reader[PATH_MAX],
                         struct error *err)
{
    char path[PATH_MAX];
    reader[0] = '\0';
    DIR *folder = path_beside(file, ".", path) ? opendir(path) : NULL;
    /* A drop box may be written but not listed. */
    if (!folder)
        return errno == EACCES ? STATUS_OK : file_error(err, "list the folder of", file);
    enum status status = search(folder, file, replaced, reader, err);
    closedir(folder);
    return status;
}

static bool is_json(const char *path)
{
    json_t *json = json_load_file(path, 0, NULL);
    bool parses = json != NULL;
    json_decref(json);
    return parses;
}

enum status readers_protect(const char *file, struct error *err)
{
    /* What a rerun replaces is a report or a model, and then the folder need not be searched. */
    if (!is_regular(file) || is_json(file))
        return STATUS_OK;
    struct result *model;
    if (inspect_file(file, &model, err))
        return err->status;
    if (model) {
        result_destroy(model);
        return STATUS_OK;
    }
    char reader[PATH_MAX];
    if (readers_find(file, NULL, reader, err))
        return err->status;
    if (*reader)
        return error_set(err, STATUS_IO,
                         "will not overwrite %.200s, which %.200s needs; choose another name", file,
                         reader);
    return STATUS_OK;
}
