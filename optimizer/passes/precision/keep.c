#include "optimizer/passes/precision/keep.h"

#include <string.h>

#include "optimizer/ir/names.h"
#include "optimizer/ir/origins.h"

/* fnmatch would not do: names hold brackets and backslashes. */
static bool matches(const char *pattern, const char *name)
{
    size_t length = strcspn(pattern, "*");
    if (!name || strncmp(pattern, name, length) != 0)
        return false;
    if (!pattern[length])
        return !name[length];
    const char *end = name + strlen(name);
    for (name += length;; name += length) {
        pattern += length + 1;
        length = strcspn(pattern, "*");
        if (!pattern[length])
            return (size_t)(end - name) >= length && strcmp(end - length, pattern) == 0;
        name = memmem(name, (size_t)(end - name), pattern, length);
        if (!name)
            return false;
    }
}

/* The file's node that a pass has only made anew, as on other rows. Else the node itself. */
static const struct node *original_of(const struct node *node)
{
    const struct node *origin =
        node->origins && node->origins->count ? node->origins->nodes[0] : node;
    bool are_products = op_has(node->op, TRAIT_PRODUCT) && op_has(origin->op, TRAIT_PRODUCT);
    return origin->op == node->op || are_products ? origin : node;
}

bool keep_has(struct keep *keep, const struct node *node)
{
    if (!*keep->list)
        return false;
    struct arena *scratch = node->graph->model->scratch;
    struct arena_mark mark = arena_mark(scratch);
    const char *name = node->is_new ? node_scoped_name(scratch, node) : node->name;
    const struct node *original = original_of(node);
    bool has = false;
    bool *has_matched = keep->has_matched;
    for (const char *item = keep->list; *item; item += strlen(item) + 1, has_matched++) {
        trap_poll(scratch->trap);
        if (matches(item, node->type) || matches(item, name) ||
            (original != node && (matches(item, original->type) || matches(item, original->name))))
            has = *has_matched = true;
    }
    arena_rewind(scratch, mark);
    return has;
}

void keep_report_unmatched(const struct keep *keep, struct context *context)
{
    const bool *has_matched = keep->has_matched;
    for (const char *item = keep->list; *item; item += strlen(item) + 1) {
        if (*has_matched++)
            continue;
        struct reason why = {0};
        decline(&why, WHY_UNEXPECTED_OP,
                "%s names %s, but no node has that type or name after the other passes",
                keep->option, item);
        context_remark(context, &why);
    }
}
