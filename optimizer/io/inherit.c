#include "optimizer/io/inherit.h"

#include "optimizer/ir/origins.h"

/* Each node of a rewrite gets a copy, so these bound what a model can multiply. */
#define MAX_INHERITED_BYTES ((uint64_t)16 << 10)
#define MAX_FIELDS_READ 256

struct merge {
    struct wire *wire;
    struct kept *metadata;
    struct table keys;
    bool has_doc;
    uint64_t bytes;
    size_t fields_read;
};

static bool take_key(struct merge *m, struct range entry)
{
    struct range key = {0};
    for (struct field field; wire_next(m->wire, &entry, &field);)
        if (field_of_bytes(&field) == ENTRY_KEY)
            key = field.body;
    size_t size = key.end - key.at;
    char *text = NEW(m->keys.arena, char, size + 1);
    wire_copy(m->wire, key.at, text, size);
    if (table_get(&m->keys, text, size))
        return false;
    table_set(&m->keys, text, size, m);
    return true;
}

static void merge_field(struct merge *m, const struct field *field)
{
    uint32_t number = field_of_bytes(field);
    uint64_t size = field->body.end - field->start;
    if (m->bytes + size > MAX_INHERITED_BYTES)
        return;
    bool is_first_doc = number == NODE_DOC && !m->has_doc && field->body.end > field->body.at;
    if (!is_first_doc && !(number == NODE_METADATA && take_key(m, field->body)))
        return;
    m->has_doc |= is_first_doc;
    m->bytes += size;
    wire_keep(m->wire, m->metadata, field);
}

static void merge_node(struct merge *m, const struct node *node)
{
    for (const struct extent *at = node->kept.first; at; at = at->next) {
        struct range rest = {at->offset, at->offset + at->size};
        for (struct field field; wire_next(m->wire, &rest, &field);) {
            if (++m->fields_read > MAX_FIELDS_READ)
                return;
            merge_field(m, &field);
        }
    }
}

static void merge_origins(struct wire *wire, struct origins *origins)
{
    struct arena *scratch = wire->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    struct merge merge = {wire, &origins->metadata, .keys.arena = scratch};
    trap_poll(wire->model->trap);
    for (size_t i = 0; i < origins->count; i++)
        merge_node(&merge, origins->nodes[i]);
    origins->is_merged = true;
    arena_rewind(scratch, mark);
}

void model_inherit_metadata(struct wire *wire)
{
    FOR_EACH_GRAPH (graph, wire->model) {
        FOR_EACH_NODE (node, graph) {
            if (!node->origins)
                continue;
            if (!node->origins->is_merged)
                merge_origins(wire, node->origins);
            node->kept = node->origins->metadata;
        }
    }
}
