#include "server/report/inspection.h"

#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/report/report.h"

static json_t *dim_to_json(const struct port_dim *dim)
{
    if (dim->symbol)
        return text_to_json(dim->symbol);
    return dim->size < 0 ? json_null() : json_integer(dim->size);
}

static json_t *port_to_json(const struct port *port)
{
    json_t *dims = port->has_shape ? json_array() : json_null();
    for (size_t i = 0; i < port->dims.count; i++)
        dims = with_item(dims, dim_to_json(&port->dims.items[i]));
    json_t *json =
        json_pack("{so ss so}", "name", text_to_json(port->name), "type", port->type, "dims", dims);
    return port->has_default ? with_member(json, "has_default", json_true()) : json;
}

json_t *ports_to_json(const struct port *ports, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = with_item(list, port_to_json(&ports[i]));
    return list;
}

static json_t *opsets_to_json(const struct inspection *inspection)
{
    json_t *list = json_array();
    for (size_t i = 0; i < inspection->opsets.count; i++) {
        const struct opset_import *opset = &inspection->opsets.items[i];
        list = with_item(list, json_pack("{so sI}", "domain", text_to_json(opset->domain),
                                         "version", (json_int_t)opset->version));
    }
    return list;
}

static json_t *functions_to_json(const struct inspection *inspection)
{
    json_t *list = json_array();
    for (size_t i = 0; i < inspection->functions.count; i++) {
        const struct local_function *function = &inspection->functions.items[i];
        list = with_item(list, json_pack("{so sI}", "name", text_to_json(function->name), "nodes",
                                         (json_int_t)function->nodes));
    }
    return list;
}

static json_t *weights_to_json(const struct inspection *inspection)
{
    json_t *types = json_object();
    for (size_t i = 0; i < inspection->weights.count; i++) {
        const struct weight_total *total = &inspection->weights.items[i];
        types = with_member(types, total->type,
                            json_pack("{sI sI sI}", "tensors", (json_int_t)total->tensors,
                                      "elements", (json_int_t)total->elements, "bytes",
                                      (json_int_t)total->size_bytes));
    }
    return types;
}

static json_t *external_files_to_json(const struct inspection *inspection)
{
    json_t *list = json_array();
    for (size_t i = 0; i < inspection->external_files.count; i++) {
        const struct external_file *file = inspection->external_files.items[i];
        json_t *found = file->found ? json_integer((json_int_t)file->found_bytes) : json_null();
        list = with_item(list, json_pack("{so sI sI so}", "location", text_to_json(file->location),
                                         "tensors", (json_int_t)file->tensors, "needed_bytes",
                                         (json_int_t)file->needed_bytes, "found_bytes", found));
    }
    return list;
}

json_t *inspection_to_json(const struct inspection *inspection)
{
    const struct census *census = &inspection->census;
    json_t *json = json_object();
    json = with_member(json, "ir_version", json_integer(inspection->ir_version));
    json = with_member(json, "opsets", opsets_to_json(inspection));
    json = with_member(json, "producer",
                       json_pack("{so so}", "name", text_to_json(inspection->producer_name),
                                 "version", text_to_json(inspection->producer_version)));
    json = with_member(json, "inputs",
                       ports_to_json(inspection->inputs.items, inspection->inputs.count));
    json = with_member(json, "outputs",
                       ports_to_json(inspection->outputs.items, inspection->outputs.count));
    json = with_member(json, "nodes", json_integer((json_int_t)census->nodes));
    json = with_member(json, "ops", report_ops_to_json(census));
    json = with_member(json, "functions", functions_to_json(inspection));
    json = with_member(json, "bytes",
                       json_pack("{sI sI}", "file", (json_int_t)census->size_bytes, "weights",
                                 (json_int_t)inspection->weight_bytes));
    json = with_member(json, "weights", weights_to_json(inspection));
    return with_member(json, "external_data", external_files_to_json(inspection));
}
