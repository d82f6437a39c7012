#include "server/options/presets.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "server/options/value.h"

#define PRESET_NAME_LENGTH_MAX 32
#define VALUE_BYTES 32
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

struct selection {
    uint64_t added, removed;
    uint64_t barred; /* Removed here, or in a preset that is added. */
    bool has_options;
};

struct preset {
    char name[PRESET_NAME_LENGTH_MAX + 1];
    bool is_built_in;
    struct selection by_target[TARGET_COUNT]; /* "default" differs between them. */
    char values[OPTIONS_MAX][VALUE_BYTES];
};

static struct preset presets[PRESETS_MAX];
static size_t defined_count;

/* Removing from nothing is never what "-gelu" alone means, nor is no pass what a budget means. */
static uint64_t selected(struct selection selection, enum target target)
{
    bool only_removes = (selection.removed || selection.has_options) && !selection.added;
    return (only_removes ? pass_defaults(target) : selection.added) & ~selection.removed;
}

size_t preset_count(void)
{
    return defined_count;
}

const char *preset_name(size_t index)
{
    return presets[index].name;
}

uint64_t preset_passes(size_t index, enum target target)
{
    return selected(presets[index].by_target[target], target);
}

const char *preset_value(size_t index, size_t row)
{
    return presets[index].values[row];
}

struct names pass_names(void)
{
    struct names names = {.kind = "pass"};
    for (size_t i = 0; i < pass_count(); i++)
        names_add(&names, pass_at(i)->name);
    return names;
}

struct names pass_list_names(void)
{
    struct names names = pass_names();
    names_add(&names, "default");
    for (size_t i = 0; i < defined_count; i++)
        names_add(&names, presets[i].name);
    return names;
}

static uint64_t passes_named(size_t index, enum target target)
{
    if (index < pass_count())
        return PASS_BIT(index);
    return index == pass_count() ? pass_defaults(target)
                                 : preset_passes(index - pass_count() - 1, target);
}

static enum status add_list(struct selection *selection, const json_t *list, enum target target,
                            struct error *err)
{
    struct names names = pass_list_names();
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        bool removes = name[0] == '-';
        size_t index;
        if (names_find(&names, name + removes, &index, err))
            return err->status;
        *(removes ? &selection->removed : &selection->added) |= passes_named(index, target);
        if (removes)
            selection->barred |= passes_named(index, target);
        else if (index > pass_count())
            selection->barred |= presets[index - pass_count() - 1].by_target[target].barred;
    }
    return STATUS_OK;
}

enum status passes_select(const json_t *list, enum target target, uint64_t *passes,
                          struct error *err)
{
    struct selection selection = {0};
    if (add_list(&selection, list, target, err))
        return err->status;
    *passes = selected(selection, target);
    return STATUS_OK;
}

uint64_t passes_subtracted(const json_t *list, enum target target)
{
    struct selection selection = {0};
    struct error unused;
    return add_list(&selection, list, target, &unused)
               ? 0
               : selection.barred & ~selected(selection, target);
}

enum status presets_value(const json_t *list, size_t row, const char **value, struct error *err)
{
    struct names names = pass_list_names();
    *value = "";
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        size_t index;
        if (*name == '-' || names_nearest(&names, name, &index) != 0 || index <= pass_count())
            continue;
        const char *own = preset_value(index - pass_count() - 1, row);
        if (*own && **value && strcmp(own, *value) != 0)
            return error_set(err, STATUS_INVALID_OPTION, "two presets give \"%s\", as %s and as %s",
                             option_at(row)->name, *value, own);
        *value = *own ? own : *value;
    }
    return STATUS_OK;
}

uint64_t passes_named_in(const json_t *list)
{
    struct names names = pass_names();
    uint64_t passes = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        size_t index;
        if (names_nearest(&names, json_string_value(json_array_get(list, i)), &index) == 0)
            passes |= PASS_BIT(index);
    }
    return passes;
}

/* The slot that the preset has, or the first free one. */
static enum status find_slot(const char *name, size_t *slot, struct error *err)
{
    size_t length = strlen(name);
    if (!isalpha((unsigned char)name[0]) || strspn(name, NAME_CHARACTERS) != length ||
        length > PRESET_NAME_LENGTH_MAX)
        return error_set(err, STATUS_INVALID_OPTION,
                         "a preset's name is a letter and up to %d more letters, "
                         "digits, _ or -, not \"%.64s\"",
                         PRESET_NAME_LENGTH_MAX - 1, name);
    struct names names = pass_list_names();
    size_t index;
    bool is_taken = names_nearest(&names, name, &index) == 0;
    if (is_taken && index <= pass_count())
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" already has a meaning in \"passes\"; rename the preset", name);
    *slot = is_taken ? index - pass_count() - 1 : defined_count;
    if (*slot == PRESETS_MAX)
        return error_set(err, STATUS_INVALID_OPTION, "there are more than %d presets", PRESETS_MAX);
    return STATUS_OK;
}

static enum status set_value(struct preset *preset, const char *item, struct error *err)
{
    char name[VALUE_BYTES];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(item, "="), item);
    const char *text = strchr(item, '=') + 1;
    size_t row = option_index(name);
    if (row == option_count() || !option_at(row)->is_for_presets || strlen(text) >= VALUE_BYTES)
        return error_set(err, STATUS_INVALID_OPTION,
                         "a preset holds passes, max_drift=X and drift=NAME, with no spaces around "
                         "the sign, but not \"%.64s\"",
                         item);
    struct options scratch = {0};
    enum status status = option_apply_word(option_at(row), text, &scratch, err);
    snprintf(preset->values[row], VALUE_BYTES, "%s", text);
    for (int target = 0; target < TARGET_COUNT; target++)
        preset->by_target[target].has_options = true;
    return status;
}

/* Takes the options out of `items`. Those that are not among them come from the presets that are.
 */
static enum status take_values(struct preset *preset, json_t *items, struct error *err)
{
    for (size_t i = json_array_size(items); i--;) {
        const char *item = json_string_value(json_array_get(items, i));
        if (!strchr(item, '='))
            continue;
        if (set_value(preset, item, err))
            return err->status;
        json_array_remove(items, i);
    }
    for (size_t row = 0; row < option_count(); row++) {
        const char *value = preset->values[row];
        if (*value)
            continue;
        if (presets_value(items, row, &value, err))
            return err->status;
        snprintf(preset->values[row], VALUE_BYTES, "%s", value);
    }
    return STATUS_OK;
}

enum status preset_define(const char *name, const char *list, struct error *err)
{
    const struct option_info option = {.name = name, .type = OPTION_PASSES};
    size_t slot = 0;
    json_t *items;
    if (find_slot(name, &slot, err) ||
        option_value_from_text(&option, list, strlen(list), &items, err))
        return err->status;

    /* Built aside, so that "simplify = simplify, gelu" can read what it replaces. */
    struct preset preset = presets[slot].is_built_in ? (struct preset){0} : presets[slot];
    snprintf(preset.name, sizeof preset.name, "%s", name);
    enum status status = take_values(&preset, items, err);
    for (int target = 0; target < TARGET_COUNT && !status; target++)
        status = add_list(&preset.by_target[target], items, (enum target)target, err);
    json_decref(items);
    if (status)
        return status;
    presets[slot] = preset;
    defined_count += slot == defined_count;
    return STATUS_OK;
}

enum status presets_define_built_in(struct error *err)
{
    static const struct {
        const char *name, *list;
    } built_in[] = {
        {"simplify", "cleanup, constant_fold, shape_fold, transpose"},
        {"activations", "gelu, fast_gelu, quick_gelu, hard_swish, bias_gelu"},
        {"norms", "layer_norm, rms_norm, instance_norm, channel_norm"},
        {"approximate", "default, gelu_approximation"},
        {"O1", "simplify, inline_functions, merge_chains, conv_fold, gemm"},
        {"O2", "default"},
        {"O3", "default, gelu_approximation"},
        {"O4", "default, gelu_approximation, float16"},
    };
    for (size_t i = 0; i < COUNT_OF(built_in); i++) {
        if (preset_define(built_in[i].name, built_in[i].list, err))
            return err->status;
        presets[i].is_built_in = true;
    }
    return STATUS_OK;
}
