#include "optimizer/shape/axis_names.h"

#include <inttypes.h>
#include <string.h>

/* Stands in where the file has no name to derive one from, or only a very long one. */
#define PLAIN_STEM "axis"
#define LONGEST_STEM 200

static struct axis_name *reserve(struct axis_names *names, const char *text)
{
    struct axis_name *name = axis_name_find(names, text);
    if (!name) {
        name = NEW(names->model->scratch, struct axis_name, 1);
        name->text = text;
        table_set_text(&names->by_text, text, name);
    }
    return name;
}

static void reserve_all(struct axis_names *names, const struct declaration *list, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        trap_poll(names->model->trap);
        for (int axis = 0; axis < list[i].rank; axis++)
            if (list[i].dims[axis].symbol)
                reserve(names, list[i].dims[axis].symbol);
    }
}

void axis_names_init(struct axis_names *names, struct model *model)
{
    *names = (struct axis_names){model, {.arena = model->scratch}, {.arena = model->scratch}};
    FOR_EACH_GRAPH (graph, model) {
        reserve_all(names, graph->inputs.items, graph->inputs.count);
        reserve_all(names, graph->declared_outputs.items, graph->declared_outputs.count);
        reserve_all(names, graph->hints.items, graph->hints.count);
    }
}

struct axis_name *axis_name_find(const struct axis_names *names, const char *text)
{
    return table_get_text(&names->by_text, text);
}

static struct axis_name *name_of_dim(const struct axis_names *names, struct dim dim)
{
    return dim_is_known(dim) ? table_get(&names->by_dim, &dim, sizeof dim) : NULL;
}

static struct axis_name *give(struct axis_names *names, struct axis_name *name, struct dim dim)
{
    name->is_given = true;
    name->dim = dim;
    if (dim_is_known(dim) && !name_of_dim(names, dim))
        table_set(&names->by_dim, &name->dim, sizeof name->dim, name);
    return name;
}

static struct axis_name *derive(struct axis_names *names, struct axis_name *stem)
{
    const char *text = NULL;
    if (strlen(stem->text) > LONGEST_STEM)
        stem = reserve(names, PLAIN_STEM);
    do
        text =
            arena_printf(names->model->arena, "%s_%" PRIu64, stem->text, 2 + stem->derived_count++);
    while (axis_name_find(names, text));
    return reserve(names, text);
}

struct axis_name *axis_name_for(struct axis_names *names, const char *wanted, struct dim dim)
{
    struct axis_name *stem = reserve(names, wanted ? wanted : PLAIN_STEM);
    dim = dim_resolve(dim);
    if (wanted && !stem->is_given)
        return give(names, stem, dim);
    if (stem->is_given && dim_equal(stem->dim, dim))
        return stem;
    struct axis_name *known = name_of_dim(names, dim);
    return known ? known : give(names, derive(names, stem), dim);
}
