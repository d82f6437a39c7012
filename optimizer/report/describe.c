#include "optimizer/report/describe.h"

#include <sys/stat.h>

#include "optimizer/io/reader.h"
#include "optimizer/report/census.h"

/* Unlike a name, this text may hold anything, so it is cut rather than refused. */
static const char *read_text(struct wire *wire, const struct field *field)
{
    uint64_t size = field->body.end - field->body.at;
    size = size < SMALL_MESSAGE_BYTES ? size : SMALL_MESSAGE_BYTES;
    char *text = NEW(wire->model->arena, char, size + 1);
    wire_copy(wire, field->body.at, text, size);
    return text;
}

static struct opset_import describe_opset(struct wire *wire, struct range message)
{
    struct opset_import opset = {"", 0};
    for (struct field field; wire_next(wire, &message, &field);) {
        if (field_of_bytes(&field) == OPSET_DOMAIN)
            opset.domain = wire_name(wire, &field);
        else if (field.number == OPSET_VERSION && field.type == WIRE_VARINT)
            opset.version = (int64_t)field.varint;
    }
    if (domain_is_default(opset.domain))
        opset.domain = "ai.onnx";
    return opset;
}

static struct local_function describe_function(struct wire *wire, struct range message)
{
    struct local_function function = {"", 0};
    const char *domain = "";
    for (struct field field; wire_next(wire, &message, &field);) {
        if (field_of_bytes(&field) == FUNCTION_NAME)
            function.name = wire_name(wire, &field);
        else if (field_of_bytes(&field) == FUNCTION_DOMAIN)
            domain = wire_name(wire, &field);
        function.nodes += field_of_bytes(&field) == FUNCTION_NODE;
    }
    if (!domain_is_default(domain))
        function.name = arena_printf(wire->model->arena, "%s.%s", domain, function.name);
    return function;
}

static void describe_header(struct wire *wire, struct inspection *inspection)
{
    struct model *model = wire->model;
    inspection->ir_version = model->ir_version;
    inspection->producer_name = inspection->producer_version = "";
    struct range message = {0, model->file_size};
    for (struct field field; wire_next(wire, &message, &field);) {
        uint32_t number = field_of_bytes(&field);
        if (number == MODEL_PRODUCER_NAME)
            inspection->producer_name = read_text(wire, &field);
        else if (number == MODEL_PRODUCER_VERSION)
            inspection->producer_version = read_text(wire, &field);
        else if (number == MODEL_OPSET)
            *LIST_PUSH(model->arena, &inspection->opsets) = describe_opset(wire, field.body);
        else if (number == MODEL_FUNCTION)
            *LIST_PUSH(model->arena, &inspection->functions) = describe_function(wire, field.body);
    }
}

static void describe_interface(struct wire *wire, struct inspection *inspection)
{
    struct arena *arena = wire->model->arena;
    const struct graph *graph = wire->model->graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const struct declaration *input = &graph->inputs.items[i];
        struct port port = read_port(wire, input);
        port.has_default = input->value && input->value->tensor;
        *LIST_PUSH(arena, &inspection->inputs) = port;
    }
    for (size_t i = 0; i < graph->declared_outputs.count; i++)
        *LIST_PUSH(arena, &inspection->outputs) =
            read_port(wire, &graph->declared_outputs.items[i]);
}

/* Strings, sparse tensors and unknown types have no size but the one that they take in the file. */
static uint64_t tensor_bytes(const struct tensor *tensor)
{
    if (tensor->storage != STORAGE_OPAQUE || tensor->data.size)
        return tensor->data.size;
    uint64_t size = 0;
    const struct kept *fields = tensor->sparse ? &tensor->kept : &tensor->payload;
    for (const struct extent *extent = fields->first; extent; extent = extent->next)
        size += extent->size;
    return size;
}

/* No file vouches for the dims of external data, so their sum can be anything. */
static void add_checked(struct model *model, uint64_t *sum, uint64_t term)
{
    if (term > (uint64_t)INT64_MAX - *sum)
        trap_raise(model->trap, STATUS_INVALID_MODEL, "the weights are too large to count");
    *sum += term;
}

static void count_tensor(struct model *model, struct weight_total *totals,
                         const struct tensor *tensor)
{
    struct weight_total *total = &totals[tensor->dtype];
    total->tensors++;
    add_checked(model, &total->elements, (uint64_t)tensor->count);
    add_checked(model, &total->size_bytes, tensor_bytes(tensor));
}

static void count_attributes(struct model *model, struct weight_total *totals,
                             const struct node *node)
{
    for (const struct attr *attr = node->attrs; attr; attr = attr->next)
        for (const struct nested *nested = attr->nested; nested; nested = nested->next)
            if (nested->tensor)
                count_tensor(model, totals, nested->tensor);
}

static void describe_weights(struct model *model, struct inspection *inspection)
{
    struct weight_total totals[DTYPE_COUNT] = {0};
    FOR_EACH_GRAPH (graph, model) {
        for (size_t i = 0; i < graph->initializers.count; i++)
            count_tensor(model, totals, graph->initializers.items[i]->tensor);
        FOR_EACH_NODE (node, graph)
            count_attributes(model, totals, node);
    }
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (!totals[dtype].tensors)
            continue;
        totals[dtype].type = dtype_name((enum dtype)dtype);
        add_checked(model, &inspection->weight_bytes, totals[dtype].size_bytes);
        *LIST_PUSH(model->arena, &inspection->weights) = totals[dtype];
    }
}

/* A location that the caller refuses to open is as good as absent. */
static void look_for_file(struct trap *trap, const struct request *request,
                          struct external_file *file)
{
    if (!request->open_data)
        return;
    trap_poll(trap);
    int fd = -1;
    enum status status = request->open_data(request->context, file->location, &fd, &trap->error);
    if (status == STATUS_MISSING_DATA || status == STATUS_INVALID_MODEL)
        return;
    trap_check(trap, status);
    struct stat about;
    if (fstat(fd, &about))
        trap_check(trap, error_from_errno(&trap->error, "examine a data file"));
    file->found = true;
    file->found_bytes = (uint64_t)about.st_size;
}

void model_describe(struct model *model, const struct request *request,
                    struct inspection *inspection)
{
    model_read_outline(model, request, inspection);
    struct wire wire;
    wire_init(&wire, model, model->arena);
    describe_header(&wire, inspection);
    describe_interface(&wire, inspection);
    describe_weights(model, inspection);
    inspection->census = census_take(model, model->file_size);
    for (size_t i = 0; i < inspection->external_files.count; i++)
        look_for_file(model->trap, request, inspection->external_files.items[i]);
}
