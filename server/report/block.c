#include "server/report/block.h"

#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/report/inspection.h"

static json_t *indices_to_json(const size_t *indices, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        list = with_item(list, json_integer((json_int_t)indices[i]));
    return list;
}

static json_t *attributes_to_json(const struct drawn_node *node)
{
    json_t *list = json_array();
    for (size_t i = 0; i < node->attributes.count; i++) {
        const struct drawn_attribute *attribute = &node->attributes.items[i];
        list = with_item(list, json_pack("{so so}", "name", text_to_json(attribute->name), "value",
                                         text_to_json(attribute->value)));
    }
    return list;
}

/* Empty lists of details are left out, as every job stores this. */
static json_t *node_to_json(const struct drawn_node *node)
{
    json_t *json = json_pack(
        "{so so so sb}", "op", text_to_json(node->op), "name", text_to_json(node->name), "inputs",
        indices_to_json(node->inputs, node->input_count), "is_new", node->is_new);
    if (node->attributes.count)
        json = with_member(json, "attributes", attributes_to_json(node));
    if (node->reads.count)
        json = with_member(json, "reads", ports_to_json(node->reads.items, node->reads.count));
    if (node->writes.count)
        json = with_member(json, "writes", ports_to_json(node->writes.items, node->writes.count));
    if (node->replaces.count)
        json = with_member(json, "replaces",
                           indices_to_json(node->replaces.items, node->replaces.count));
    return json;
}

static json_t *drawing_to_json(const struct drawing *drawing)
{
    json_t *nodes = json_array();
    for (size_t i = 0; i < drawing->count; i++)
        nodes = with_item(nodes, node_to_json(&drawing->nodes[i]));
    return nodes;
}

json_t *block_to_json(const struct repeated_block *block)
{
    return json_pack("{sI so so}", "repeats", (json_int_t)block->repeats, "before",
                     drawing_to_json(&block->before), "after", drawing_to_json(&block->after));
}
