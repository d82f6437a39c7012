#include "server/sources/mlflow/mlmodel.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/sources/mlflow/yaml.h"

#define ROOT 1

struct mlmodel {
    yaml_document_t document;
};

enum status mlmodel_create(int fd, struct mlmodel **mlmodel, struct error *err)
{
    struct mlmodel *created = calloc(1, sizeof *created);
    if (!created)
        return error_no_memory(err);
    if (mlflow_yaml_load(fd, MLMODEL_NAME, &created->document, err)) {
        free(created);
        return err->status;
    }
    const yaml_node_t *root = yaml_document_get_root_node(&created->document);
    if (!root || root->type != YAML_MAPPING_NODE) {
        mlmodel_destroy(created);
        return error_set(err, STATUS_INVALID_MODEL, "MLmodel is not a YAML mapping");
    }
    *mlmodel = created;
    return STATUS_OK;
}

void mlmodel_destroy(struct mlmodel *mlmodel)
{
    if (mlmodel)
        yaml_document_delete(&mlmodel->document);
    free(mlmodel);
}

static const char *scalar_at(yaml_document_t *document, int index)
{
    const yaml_node_t *node = yaml_document_get_node(document, index);
    return node && node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "";
}

/* The last with that key, which is the one that MLflow's reader takes. */
static yaml_node_pair_t *find_pair(yaml_document_t *document, const yaml_node_t *mapping,
                                   const char *key, size_t length)
{
    if (!mapping || mapping->type != YAML_MAPPING_NODE)
        return NULL;
    yaml_node_pair_t *pair = mapping->data.mapping.pairs.top;
    while (pair != mapping->data.mapping.pairs.start) {
        const char *name = scalar_at(document, (--pair)->key);
        if (strncmp(name, key, length) == 0 && !name[length])
            return pair;
    }
    return NULL;
}

static const yaml_node_t *find(yaml_document_t *document, const char *path)
{
    const yaml_node_t *node = yaml_document_get_node(document, ROOT);
    while (node && *path) {
        size_t length = strcspn(path, ".");
        const yaml_node_pair_t *pair = find_pair(document, node, path, length);
        node = pair ? yaml_document_get_node(document, pair->value) : NULL;
        path += length + (path[length] == '.');
    }
    return node;
}

const char *mlmodel_text(struct mlmodel *mlmodel, const char *path)
{
    const yaml_node_t *node = find(&mlmodel->document, path);
    if (!node || node->type != YAML_SCALAR_NODE)
        return NULL;
    const char *text = (const char *)node->data.scalar.value;
    bool is_null = node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                   (strcasecmp(text, "null") == 0 || strcmp(text, "~") == 0);
    return is_null || !*text ? NULL : text;
}

void mlmodel_name_flavors(struct mlmodel *mlmodel, char *names, size_t size)
{
    snprintf(names, size, "none");
    const yaml_node_t *flavors = find(&mlmodel->document, "flavors");
    if (!flavors || flavors->type != YAML_MAPPING_NODE)
        return;
    size_t used = 0;
    for (const yaml_node_pair_t *pair = flavors->data.mapping.pairs.start;
         pair != flavors->data.mapping.pairs.top && used < size; pair++)
        used += (size_t)snprintf(names + used, size - used, "%s%s", used ? ", " : "",
                                 scalar_at(&mlmodel->document, pair->key));
}

static void drop(yaml_document_t *document, const char *key)
{
    yaml_node_t *root = yaml_document_get_node(document, ROOT);
    yaml_node_pair_t *kept = root->data.mapping.pairs.start;
    for (const yaml_node_pair_t *pair = kept; pair != root->data.mapping.pairs.top; pair++) {
        if (strcmp(scalar_at(document, pair->key), key) != 0)
            *kept++ = *pair;
    }
    root->data.mapping.pairs.top = kept;
}

static bool set(yaml_document_t *document, const char *key, const char *text,
                yaml_scalar_style_t style)
{
    drop(document, key);
    int name =
        yaml_document_add_scalar(document, NULL, (yaml_char_t *)key, -1, YAML_PLAIN_SCALAR_STYLE);
    int value = yaml_document_add_scalar(document, NULL, (yaml_char_t *)text, -1, style);
    return name && value && yaml_document_append_mapping_pair(document, ROOT, name, value);
}

static enum status describe_copy(yaml_document_t *document, const struct mlmodel_copy *copy,
                                 struct error *err)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_from_errno(err, "get random bytes");
    char uuid[33];
    snprintf(uuid, sizeof uuid, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    char size[24];
    snprintf(size, sizeof size, "%" PRIu64, copy->size_bytes);
    char created[40];
    time_t now = time(NULL);
    struct tm parts;
    strftime(created, sizeof created, "%Y-%m-%d %H:%M:%S.000000", gmtime_r(&now, &parts));

    /* With artifact_path it would lead a reader to the source's files. */
    drop(document, "run_id");
    yaml_scalar_style_t quoted = YAML_SINGLE_QUOTED_SCALAR_STYLE;
    bool is_set = set(document, "artifact_path", copy->artifact_uri, quoted) &&
                  set(document, "model_id", copy->model_id, quoted) &&
                  set(document, "model_size_bytes", size, YAML_PLAIN_SCALAR_STYLE) &&
                  set(document, "model_uuid", uuid, quoted) &&
                  set(document, "utc_time_created", created, quoted);
    return is_set ? STATUS_OK : error_no_memory(err);
}

struct output {
    int fd;
    struct error *err;
    enum status status;
};

static int write_output(void *context, unsigned char *buffer, size_t size)
{
    struct output *output = context;
    output->status = file_write(output->fd, MLMODEL_NAME, buffer, size, output->err);
    return !output->status;
}

enum status mlmodel_write(struct mlmodel *mlmodel, const struct mlmodel_copy *copy, int fd,
                          struct error *err)
{
    if (describe_copy(&mlmodel->document, copy, err))
        return err->status;
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        return error_no_memory(err);
    struct output output = {.fd = fd, .err = err};
    yaml_emitter_set_output(&emitter, write_output, &output);
    yaml_emitter_set_width(&emitter, -1);

    bool is_written = yaml_emitter_dump(&emitter, &mlmodel->document) &&
                      yaml_emitter_close(&emitter) && yaml_emitter_flush(&emitter);
    /* The dump frees all of the document, even if it fails, but leaves its directives dangling. */
    mlmodel->document = (yaml_document_t){0};
    if (!is_written && !output.status)
        output.status = error_set(err, STATUS_INVALID_MODEL, "cannot write MLmodel: %s",
                                  emitter.problem ? emitter.problem : "out of memory");
    yaml_emitter_delete(&emitter);
    return output.status;
}
