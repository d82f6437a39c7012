/* Changes one of a model's options. It goes by their table, so a new row needs nothing here. */
#include <string.h>

#include "server/options/stored.h"
#include "server/options/table.h"
#include "tests/fuzz/mutation.h"

static const char *string_of(struct mutation *m, text name)
{
    return name.len ? arena_text(m->arena, name.data, name.len) : "";
}

static const char *any_choice(struct mutation *m, const struct option_info *option)
{
    size_t count = 0;
    while (option_choice(option, count))
        count++;
    return count ? option_choice(option, below(m, count)) : "";
}

/* Of an output, a node or an operator, or a pattern for some. */
static const char *any_name(struct mutation *m)
{
    const Onnx__GraphProto *graph = m->model->graph;
    if (graph->n_output && one_in(m, 2))
        return string_of(m, graph->output[below(m, graph->n_output)]->name);
    if (!m->sites.count)
        return "*";
    struct site site = ANY_ITEM(m, m->sites);
    const Onnx__NodeProto *node = site.graph->node[site.index];
    const char *name = string_of(m, node->name.len && one_in(m, 2) ? node->name : node->op_type);
    int cut = (int)below(m, strlen(name) + 1);
    return one_in(m, 2) ? name : arena_printf(m->arena, "%.*s*%s", cut / 2, name, name + cut);
}

/* Of one named dim, or of a whole input. */
static const char *any_size(struct mutation *m)
{
    static const int64_t sizes[] = {0, 1, 1, 2, 2, 3, 8, 64, INT32_MAX, INT64_MAX};
    const Onnx__GraphProto *graph = m->model->graph;
    const Onnx__ValueInfoProto *input =
        graph->n_input ? graph->input[below(m, graph->n_input)] : NULL;
    if (!input || !input->type || input->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ||
        !input->type->tensor_type->shape)
        return "B=2";
    const Onnx__TensorShapeProto *shape = input->type->tensor_type->shape;
    const char *item = string_of(m, input->name);
    for (size_t i = 0; i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        intmax_t size = ANY_OF(m, sizes);
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
            size = dim->dim_value;
        else if (dim->value_case && one_in(m, 2))
            return arena_printf(m->arena, "%s=%jd", string_of(m, dim->dim_param), size);
        item = arena_printf(m->arena, "%s%c%jd", item, i ? 'x' : '=', size);
    }
    return item;
}

static const char *any_pass(struct mutation *m)
{
    bool is_lossy = one_in(m, 2);
    const struct pass_info *pass = pass_at(below(m, pass_count()));
    while (is_lossy && !pass->lossy)
        pass = pass_at(below(m, pass_count()));
    return pass->name;
}

static const char *any_plan(struct mutation *m)
{
    static const char letters[] = {
#define X(letter, name) letter,
        PRECISION_LETTERS(X)
#undef X
    };
    const char *words = one_in(m, 4) ? "default,attention:multi_head" : "default", *runs = "";
    for (size_t left = 1 + below(m, 4); left; left--) {
        char letter = ANY_OF(m, letters);
        const char *pass = letter == 'w' ? "int8" : precision_name(letter);
        if (pass_index(pass) < pass_count())
            words = arena_printf(m->arena, "%s,%s", words, pass);
        runs = arena_printf(m->arena, "%s%c%zu", runs, letter, left > 1 ? 1 + below(m, 3) : 0);
    }
    return arena_printf(m->arena, "%s%s,precisions:%s", words, one_in(m, 2) ? ",calibrated" : "",
                        runs);
}

static const char *with_word(struct mutation *m, const char *list, const char *word)
{
    return *list ? arena_printf(m->arena, "%s,%s", list, word) : word;
}

static const char *any_value(struct mutation *m, const struct option_info *option, const char *old)
{
    switch (option->type) {
    case OPTION_SWITCH:
        return "true";
    case OPTION_INTEGER:
    case OPTION_NUMBER:
    case OPTION_AMOUNT:
        return arena_printf(m->arena, "%g",
                            option->least +
                                (double)below(m, (size_t)(option->most - option->least) + 1));
    case OPTION_RELEASE:
        return arena_printf(m->arena, "1.%zu.%zu", 17 + below(m, 12), below(m, 3));
    case OPTION_CHOICE:
    case OPTION_FILE:
        return any_choice(m, option);
    case OPTION_CHOICES:
        return with_word(m, old, any_choice(m, option));
    case OPTION_TEXT:
    case OPTION_NAMES:
        return with_word(m, old, any_name(m));
    case OPTION_SIZES:
        return with_word(m, old, any_size(m));
    case OPTION_PASSES:
        return arena_printf(m->arena, "%s,%s%s", *old ? old : "default", one_in(m, 4) ? "-" : "",
                            any_pass(m));
    case OPTION_SELECTED:
        return any_pass(m);
    case OPTION_PLAN:
        return any_plan(m);
    case OPTION_URL:
    case OPTION_TYPE_COUNT:
        break;
    }
    return "";
}

static const char *value_of(const json_t *options, const char *name)
{
    const char *value = json_string_value(json_object_get(options, name));
    return value ? value : "";
}

/* With the pass that the option needs, and the options that its passes need. */
static void set_option(struct mutation *m, json_t *options, const struct option_info *option)
{
    const char *value = any_value(m, option, value_of(options, option->name));
    json_object_set_new(options, option->name, json_string(value));
    if (option->needs && !strstr(value_of(options, "passes"), option->needs[0]) && one_in(m, 2))
        json_object_set_new(
            options, "passes",
            json_string(with_word(m, value_of(options, "passes"), option->needs[0])));
    if (option->type == OPTION_PLAN)
        json_object_del(options, "passes");
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *other = option_at(row);
        if (other->needed_by && strstr(value, other->needed_by))
            json_object_set_new(options, other->name, json_string(any_choice(m, other)));
    }
}

void change_option(struct mutation *m)
{
    const struct option_info *option =
        option_at(one_in(m, 3) ? option_index("passes") : below(m, option_count()));
    json_t *changed = json_copy(m->options);
    if (!one_in(m, 4) || json_object_del(changed, option->name) != 0)
        set_option(m, changed, option);
    struct options parsed;
    struct error err;
    bool is_taken = !options_from_json(changed, &parsed, &err);
    json_decref(is_taken ? m->options : changed);
    if (is_taken)
        m->options = changed;
}
