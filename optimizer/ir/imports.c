#include "optimizer/ir/imports.h"

const struct import *model_import(const struct model *model, const char *domain)
{
    return table_get_text(&model->imports_by_domain, domain);
}

void model_add_import(struct model *model, struct import import)
{
    struct import *added = arena_copy(model->arena, &import, 1, sizeof import);
    added->next = model->imports;
    model->imports = added;
    model->imports_by_domain.arena = model->arena;
    table_set_text(&model->imports_by_domain, added->domain, added);
    if (!*added->domain)
        model->opset = added->version;
}

void model_set_opset(struct model *model, int64_t version)
{
    for (struct import *import = model->imports; import; import = import->next) {
        if (*import->domain)
            continue;
        if (!import->is_new)
            model_drop_field(model, import->extent);
        import->is_new = false;
    }
    model_add_import(model, (struct import){"", version, .is_new = true});
}

/* Splits the extent that holds the field. The list is only read from then on. */
static void cut_out(struct model *model, struct kept *kept, struct extent field)
{
    for (struct extent *at = kept->first; at; at = at->next) {
        trap_poll(model->trap);
        uint64_t end = at->offset + at->size;
        if (field.offset < at->offset || field.offset >= end)
            continue;
        struct extent *rest = NEW(model->arena, struct extent, 1);
        *rest = (struct extent){field.offset + field.size, 0, at->next};
        rest->size = end - rest->offset;
        at->size = field.offset - at->offset;
        at->next = rest;
        return;
    }
}

void model_drop_field(struct model *model, struct extent field)
{
    cut_out(model, &model->kept_before, field);
    cut_out(model, &model->kept_after, field);
}
