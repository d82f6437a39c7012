#include "server/report/block.h"

#include "server/base/json_build.h"
#include "server/base/text.h"

static json_t *node_to_json(const struct drawn_node *node)
{
    json_t *inputs = json_array();
    for (size_t i = 0; i < node->input_count; i++)
        inputs = with_item(inputs, json_integer((json_int_t)node->inputs[i]));
    return json_pack("{so so so sb}", "op", text_to_json(node->op), "name",
                     text_to_json(node->name), "inputs", inputs, "is_new", node->is_new);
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
