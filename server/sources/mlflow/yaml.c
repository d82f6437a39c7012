#include "server/sources/mlflow/yaml.h"

#include <unistd.h>

/* libyaml writes by recursion, through aliases too, and looks anchors up one by one. */
#define DEPTH_MAX 32
#define ALIASES_MAX 32
#define ANCHORS_MAX 256
#define EVENTS_MAX 200000

struct input {
    int fd;
    off_t offset;
};

static int read_input(void *context, unsigned char *buffer, size_t size, size_t *size_read)
{
    struct input *input = context;
    ssize_t got = pread(input->fd, buffer, size, input->offset);
    if (got < 0)
        return 0;
    input->offset += got;
    *size_read = (size_t)got;
    return 1;
}

static enum status syntax_error(const yaml_parser_t *parser, const char *name, struct error *err)
{
    return error_set(err, STATUS_INVALID_MODEL, "%s is not valid YAML: %s, in line %zu", name,
                     parser->problem ? parser->problem : "out of memory",
                     parser->problem_mark.line + 1);
}

static enum status check_bounds(yaml_parser_t *parser, const char *name, struct error *err)
{
    int depth = 0;
    int aliases = 0;
    int anchors = 0;
    for (int events = 0; events < EVENTS_MAX; events++) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event))
            return syntax_error(parser, name, err);
        yaml_event_type_t type = event.type;
        anchors += (type == YAML_SCALAR_EVENT && event.data.scalar.anchor) ||
                   (type == YAML_MAPPING_START_EVENT && event.data.mapping_start.anchor) ||
                   (type == YAML_SEQUENCE_START_EVENT && event.data.sequence_start.anchor);
        yaml_event_delete(&event);
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        aliases += type == YAML_ALIAS_EVENT;
        if (depth > DEPTH_MAX)
            return error_set(err, STATUS_LIMIT, "%s nests more than %d deep", name, DEPTH_MAX);
        if (aliases > ALIASES_MAX || anchors > ANCHORS_MAX)
            return error_set(err, STATUS_LIMIT, "%s has more than %d aliases or %d anchors", name,
                             ALIASES_MAX, ANCHORS_MAX);
        if (type == YAML_STREAM_END_EVENT)
            return STATUS_OK;
    }
    return error_set(err, STATUS_LIMIT, "%s has more than %d items", name, EVENTS_MAX);
}

/* Without a document it only checks the bounds. */
static enum status parse(int fd, const char *name, yaml_document_t *document, struct error *err)
{
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        return error_no_memory(err);
    struct input input = {.fd = fd};
    yaml_parser_set_input(&parser, read_input, &input);
    enum status status = STATUS_OK;
    if (!document)
        status = check_bounds(&parser, name, err);
    else if (!yaml_parser_load(&parser, document))
        status = syntax_error(&parser, name, err);
    yaml_parser_delete(&parser);
    return status;
}

enum status mlflow_yaml_load(int fd, const char *name, yaml_document_t *document, struct error *err)
{
    return parse(fd, name, NULL, err) ? err->status : parse(fd, name, document, err);
}
