#include "server/sources/mlflow/pins.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/files/data_files.h"
#include "server/sources/mlflow/requirement.h"
#include "server/sources/mlflow/yaml.h"

#define FILES_MAX 32

/* onnx 1.6 brought opset 11, and each release up to 1.18 one more. */
#define OPSET_ABOVE_ONNX_MINOR 5

struct search {
    struct mlflow *mlflow;
    const struct mlflow_folder *folder;
    struct mlflow_pins *pins;
};

static void lower(struct mlflow_ceiling *ceiling, const char *path, const struct requirement *line)
{
    if (*ceiling->cause && ceiling->release <= line->newest)
        return;
    ceiling->release = line->newest;
    snprintf(ceiling->cause, sizeof ceiling->cause, "%.100s has \"%.140s\"", path, line->text);
}

/* Any one line may be what a server installs by, so the oldest release that any allows counts. */
static enum status take_runtime(struct mlflow_pins *pins, const char *path,
                                const struct requirement *line, struct error *err)
{
    if (!line->is_readable)
        return error_set(
            err, STATUS_INVALID_MODEL,
            "%.100s has \"%.140s\", which names no release; write it as onnxruntime==1.22.0", path,
            line->text);
    lower(&pins->runtime_ceiling, path, line);
    if (line->newest < OLDEST_RELEASE)
        return error_set(
            err, STATUS_INVALID_MODEL,
            "%s, but results need ONNX Runtime %s or later; log the model with a later one",
            pins->runtime_ceiling.cause, release_name(OLDEST_RELEASE).text);
    unsigned oldest = line->oldest > OLDEST_RELEASE ? line->oldest : OLDEST_RELEASE;
    if (!pins->runtime || oldest < pins->runtime)
        pins->runtime = oldest;
    return STATUS_OK;
}

/* `from` is the file that names it, and its folder is where the name starts. */
static enum status add_file(struct mlflow_pins *pins, const char *from, const char *name,
                            bool is_yaml, struct error *err)
{
    if (path_leaves_folder(name) || strstr(name, "://"))
        return error_set(err, STATUS_INVALID_MODEL,
                         "%.100s refers to %.200s, outside its folder, so the release of ONNX "
                         "Runtime is not known",
                         from, name);
    char *path = mlflow_path_beside(from, name);
    bool is_added =
        path && (json_object_get(pins->files, path) ||
                 !json_object_set_new_nocheck(pins->files, path, json_boolean(is_yaml)));
    free(path);
    if (!is_added)
        return error_no_memory(err);
    if (json_object_size(pins->files) > FILES_MAX)
        return error_set(err, STATUS_LIMIT, "the environment has more than %d files", FILES_MAX);
    return STATUS_OK;
}

static enum status take_lines(struct mlflow_pins *pins, const char *path, char *text,
                              struct error *err)
{
    for (char *line; (line = requirement_next_line(&text));) {
        if (mlflow_after(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        struct requirement parsed = requirement_parse(line);
        if (parsed.kind == REQUIREMENT_FILE && add_file(pins, path, parsed.text, false, err))
            return err->status;
        if (parsed.kind == REQUIREMENT_RUNTIME && parsed.is_pinned &&
            take_runtime(pins, path, &parsed, err))
            return err->status;
        if (parsed.kind == REQUIREMENT_ONNX)
            lower(&pins->onnx_ceiling, path, &parsed);
    }
    return STATUS_OK;
}

static enum status take_text_file(struct mlflow_pins *pins, const char *path, int fd,
                                  struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return file_error(err, "measure", path);
    size_t size = (size_t)info.st_size;
    char *text = calloc(1, size + 1);
    if (!text)
        return error_no_memory(err);
    enum status status;
    if (pread(fd, text, size, 0) != info.st_size)
        status = file_error(err, "read", path);
    else if (strlen(text) != size)
        status = error_set(err, STATUS_INVALID_MODEL,
                           "%.100s holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    else
        status = take_lines(pins, path, text, err);
    free(text);
    return status;
}

/* Packages are the items of lists, whether conda's own or those that it hands to pip. */
static enum status take_list(struct mlflow_pins *pins, const char *path, yaml_document_t *document,
                             const yaml_node_t *list, struct error *err)
{
    for (const yaml_node_item_t *item = list->data.sequence.items.start;
         item != list->data.sequence.items.top; item++) {
        const yaml_node_t *node = yaml_document_get_node(document, *item);
        if (node->type == YAML_SCALAR_NODE &&
            take_lines(pins, path, (char *)node->data.scalar.value, err))
            return err->status;
    }
    return STATUS_OK;
}

static enum status take_yaml_file(struct mlflow_pins *pins, const char *path, int fd,
                                  struct error *err)
{
    yaml_document_t document;
    if (mlflow_yaml_load(fd, path, &document, err))
        return err->status;
    enum status status = STATUS_OK;
    for (const yaml_node_t *node = document.nodes.start; !status && node != document.nodes.top;
         node++) {
        if (node->type == YAML_SEQUENCE_NODE)
            status = take_list(pins, path, &document, node, err);
    }
    yaml_document_delete(&document);
    return status;
}

/* A file that is missing pins nothing. */
static enum status take_file(const struct search *search, const char *path, bool is_yaml,
                             struct error *err)
{
    int fd;
    if (mlflow_folder_read_small(search->mlflow, search->folder, path, &fd, err))
        return err->status;
    if (fd < 0)
        return STATUS_OK;
    enum status status = is_yaml ? take_yaml_file(search->pins, path, fd, err)
                                 : take_text_file(search->pins, path, fd, err);
    close(fd);
    return status;
}

enum status mlflow_pins_read(struct mlflow *mlflow, const struct mlflow_folder *folder,
                             struct mlmodel *mlmodel, struct mlflow_pins *pins, struct error *err)
{
    static const char *const naming[] = {"flavors.python_function.env",
                                         "flavors.python_function.env.conda",
                                         "flavors.python_function.env.virtualenv"};
    json_t *files = pins->files = json_object();
    if (add_file(pins, MLMODEL_NAME, "requirements.txt", false, err))
        return err->status;
    for (size_t i = 0; i < COUNT_OF(naming); i++) {
        const char *name = mlmodel_text(mlmodel, naming[i]);
        if (name && add_file(pins, MLMODEL_NAME, name, true, err))
            return err->status;
    }
    /* An object keeps the order of its keys, so the files that these name come in their turn. */
    struct search search = {mlflow, folder, pins};
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at)) {
        if (take_file(&search, json_object_iter_key(at), json_is_true(json_object_iter_value(at)),
                      err))
            return err->status;
    }
    return STATUS_OK;
}

enum status mlflow_pins_check(const struct mlflow_pins *pins, const struct report *report,
                              struct error *err)
{
    const struct mlflow_ceiling *runtime = &pins->runtime_ceiling;
    if (*runtime->cause && runtime->release < report->runtime)
        return error_set(err, STATUS_CANNOT_CONVERT, "%s, but the result needs ONNX Runtime %s",
                         runtime->cause, release_name(report->runtime).text);
    const struct mlflow_ceiling *onnx = &pins->onnx_ceiling;
    int64_t opset = report->after.opset;
    if (*onnx->cause && opset > report->before.opset && RELEASE_MAJOR(onnx->release) == 1 &&
        opset > RELEASE_MINOR(onnx->release) + OPSET_ABOVE_ONNX_MINOR)
        return error_set(err, STATUS_CANNOT_CONVERT,
                         "%s, which does not know opset %" PRId64 "; lower the rule's opset",
                         onnx->cause, opset);
    return STATUS_OK;
}

void mlflow_pins_fini(struct mlflow_pins *pins)
{
    json_decref(pins->files);
}
