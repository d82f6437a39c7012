#include "server/options/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/json_build.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/options/plan.h"
#include "server/options/presets.h"
#include "server/options/sizes.h"
#include "server/options/stored.h"

/* A value on its way into a member. */
struct setting {
    const struct option_info *option;
    const json_t *value;
    const char *text; /* Unless it is a list. */
    void *member;
    struct options *options;
};

static const char *item_at(const json_t *list, size_t index)
{
    return json_string_value(json_array_get(list, index));
}

static enum status read_switch(const struct setting *setting, struct error *err)
{
    return switch_parse(setting->option->name, setting->text, setting->member, err);
}

static json_t *write_switch(const struct option_info *option, const void *member)
{
    (void)option;
    return json_boolean(*(const bool *)member);
}

static enum status read_integer(const struct setting *setting, struct error *err)
{
    const struct option_info *option = setting->option;
    char *end;
    int64_t number = strtoll(setting->text, &end, 10);
    if (*end || (double)number < option->least || (double)number > option->most)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" must be a whole number from %.0f to %.0f, not \"%.64s\"",
                         option->name, option->least, option->most, setting->text);
    *(int64_t *)setting->member = number;
    return STATUS_OK;
}

static json_t *write_integer(const struct option_info *option, const void *member)
{
    (void)option;
    return json_integer(*(const int64_t *)member);
}

static enum status read_number(const struct setting *setting, struct error *err)
{
    const struct option_info *option = setting->option;
    char *end;
    double number = strtod(setting->text, &end);
    if (*end || !isnormal(number) || number <= option->least || number > option->most)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" must be a number above %g and at most %g, not \"%.64s\"",
                         option->name, option->least, option->most, setting->text);
    *(double *)setting->member = number;
    return STATUS_OK;
}

static json_t *write_number(const struct option_info *option, const void *member)
{
    (void)option;
    return json_real(*(const double *)member);
}

static enum status read_amount(const struct setting *setting, struct error *err)
{
    const struct option_info *option = setting->option;
    char *end;
    double number = strtod(setting->text, &end);
    if (*end || end == setting->text || !(number >= option->least && number <= option->most))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" must be a number from %g to %g, such as %s, not \"%.64s\"",
                         option->name, option->least, option->most, option->example, setting->text);
    *(struct amount *)setting->member = (struct amount){isnormal(number) ? number : 0, true};
    return STATUS_OK;
}

static json_t *write_amount(const struct option_info *option, const void *member)
{
    (void)option;
    return json_real(((const struct amount *)member)->value);
}

static enum status read_plan(const struct setting *setting, struct error *err)
{
    return plan_apply(setting->text, setting->options, err);
}

static enum status read_release(const struct setting *setting, struct error *err)
{
    const char *rest = setting->text;
    unsigned *release = setting->member;
    if (release_scan(&rest, release) < 2 || *rest)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "\"%s\" must be a release of ONNX Runtime, such as 1.22 or 1.20.1, not \"%.64s\"",
            setting->option->name, setting->text);
    if (*release < OLDEST_RELEASE)
        return error_set(
            err, STATUS_INVALID_OPTION, "\"%s\" is %s, but results need ONNX Runtime %s or later",
            setting->option->name, release_name(*release).text, release_name(OLDEST_RELEASE).text);
    return STATUS_OK;
}

static json_t *write_release(const struct option_info *option, const void *member)
{
    (void)option;
    return json_string(release_name(*(const unsigned *)member).text);
}

/* A stored job keeps its options as JSON, and an empty text would read as none. */
static bool can_be_stored(const char *text)
{
    return *text && text_is_utf8(text, strlen(text));
}

static enum status too_long(const struct option_info *option, size_t most_bytes, struct error *err)
{
    return error_set(err, STATUS_LIMIT, "\"%s\" is longer than %zu bytes", option->name,
                     most_bytes);
}

static enum status read_text(const struct setting *setting, struct error *err)
{
    const struct option_info *option = setting->option;
    if (!can_be_stored(setting->text))
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" is empty or not UTF-8", option->name);
    size_t size = strlen(setting->text) + 1;
    if (size > option->size)
        return too_long(option, option->size - 1, err);
    memcpy(setting->member, setting->text, size);
    return STATUS_OK;
}

static json_t *write_text(const struct option_info *option, const void *member)
{
    (void)option;
    return json_string(member);
}

/* Adds item `index` to the list in the member, of which `used` bytes are taken. */
static enum status add_name(const struct setting *setting, size_t index, const char *name,
                            size_t *used, struct error *err)
{
    const struct option_info *option = setting->option;
    if (!can_be_stored(name))
        return error_set(err, STATUS_INVALID_OPTION, "item %zu of \"%s\" is empty or not UTF-8",
                         index + 1, option->name);
    size_t size = strlen(name) + 1;
    if (*used + size >= option->size)
        return too_long(option, option->size - 2, err);
    memcpy((char *)setting->member + *used, name, size);
    *used += size;
    return STATUS_OK;
}

static enum status read_names(const struct setting *setting, struct error *err)
{
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(setting->value); i++) {
        if (add_name(setting, i, item_at(setting->value, i), &used, err))
            return err->status;
    }
    if (!used && setting->option->needs_an_item)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" needs at least one name; leave it out for all",
                         setting->option->name);
    return STATUS_OK;
}

static enum status check_is_undisputed(const struct setting *setting, const char *item,
                                       struct error *err)
{
    const char *sign = strrchr(item, '=');
    for (const char *earlier = setting->member; *earlier; earlier += strlen(earlier) + 1) {
        if (strrchr(earlier, '=') - earlier == sign - item &&
            !strncmp(earlier, item, (size_t)(sign - item)) && strcmp(earlier, item) != 0)
            return error_set(err, STATUS_INVALID_OPTION, "\"%s\" has both %.150s and %.150s",
                             setting->option->name, earlier, item);
    }
    return STATUS_OK;
}

static enum status read_sizes(const struct setting *setting, struct error *err)
{
    size_t used = 0;
    for (size_t i = 0; i < json_array_size(setting->value); i++) {
        char item[KEEP_NAMES_BYTES];
        if (sizes_item_spell(setting->option->name, item_at(setting->value, i), item, sizeof item,
                             err) ||
            check_is_undisputed(setting, item, err) || add_name(setting, i, item, &used, err))
            return err->status;
    }
    return STATUS_OK;
}

static json_t *write_names(const struct option_info *option, const void *member)
{
    (void)option;
    json_t *names = json_array();
    for (const char *name = member; *name; name += strlen(name) + 1)
        names = with_item(names, json_string(name));
    return names;
}

static enum status find_choice(const struct option_info *option, const char *typed, size_t *index,
                               struct error *err)
{
    struct names names = {.kind = option->noun ? option->noun : option->name};
    size_t first = *option_choice(option, 0) ? 0 : 1;
    for (size_t i = first; option_choice(option, i); i++)
        names_add(&names, option_choice(option, i));
    if (names_find(&names, typed, index, err))
        return err->status;
    *index += first;
    return STATUS_OK;
}

static enum status read_choice(const struct setting *setting, struct error *err)
{
    size_t index = 0;
    if (find_choice(setting->option, setting->text, &index, err))
        return err->status;
    *(unsigned *)setting->member = (unsigned)index;
    return STATUS_OK;
}

static json_t *write_choice(const struct option_info *option, const void *member)
{
    return json_string(option_choice(option, *(const unsigned *)member));
}

static enum status read_choices(const struct setting *setting, struct error *err)
{
    for (size_t i = 0; i < json_array_size(setting->value); i++) {
        size_t index = 0;
        if (find_choice(setting->option, item_at(setting->value, i), &index, err))
            return err->status;
        *(unsigned *)setting->member |= 1U << index;
    }
    return STATUS_OK;
}

static json_t *write_choices(const struct option_info *option, const void *member)
{
    json_t *names = json_array();
    for (size_t i = 0; option_choice(option, i); i++) {
        if (*(const unsigned *)member & (1U << i))
            names = with_item(names, json_string(option_choice(option, i)));
    }
    return names;
}

enum { FILE_NONE, FILE_GIVEN, FILE_FIRST_WORD };

/* The index of the NULL after the last, if it is none of them. */
static size_t word_index(const struct option_info *option, const char *text)
{
    size_t index = 0;
    while (option_choice(option, index) && strcmp(option_choice(option, index), text) != 0)
        index++;
    return index;
}

bool option_has_word(const struct option_info *option, const char *text)
{
    return option_choice(option, word_index(option, text)) != NULL;
}

static enum status read_file(const struct setting *setting, struct error *err)
{
    const struct option_info *option = setting->option;
    if (setting->text && !option_has_word(option, setting->text))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" must be \"%s\" or an .npz file, not the text \"%.64s\"; a file "
                         "must be a part of a form, as in curl -F %s=@FILE, or a flag of its own",
                         option->name, option->choices[0], setting->text, option->name);
    *(unsigned *)setting->member =
        setting->text ? FILE_FIRST_WORD + (unsigned)word_index(option, setting->text) : FILE_GIVEN;
    return STATUS_OK;
}

static json_t *write_file(const struct option_info *option, const void *member)
{
    unsigned value = *(const unsigned *)member;
    return json_string(value == FILE_GIVEN ? FILE_IS_GIVEN
                                           : option_choice(option, value - FILE_FIRST_WORD));
}

static enum status read_passes(const struct setting *setting, struct error *err)
{
    struct options *options = setting->options;
    if (passes_select(setting->value, options->target, &options->passes, err))
        return err->status;
    options->barred = passes_subtracted(setting->value, options->target);
    return STATUS_OK;
}

/* It takes no "default", as no model has the operators of every default pass. */
static enum status read_selected(const struct setting *setting, struct error *err)
{
    struct names names = pass_names();
    for (size_t i = 0; i < json_array_size(setting->value); i++) {
        size_t index;
        if (names_find(&names, item_at(setting->value, i), &index, err))
            return err->status;
        /* Selecting it unasked would let a gate change the result, even in a lossy way. */
        if (!(setting->options->passes & PASS_BIT(index)))
            return error_set(
                err, STATUS_INVALID_OPTION,
                "pass \"%s\" is required but not selected for target %s; add it to \"passes\"",
                names.items[index], target_name(setting->options->target));
        *(uint64_t *)setting->member |= PASS_BIT(index);
    }
    return STATUS_OK;
}

static json_t *write_passes(const struct option_info *option, const void *member)
{
    (void)option;
    return passes_to_json(*(const uint64_t *)member);
}

static const struct {
    const char *name, *placeholder;
    enum option_form form;
    enum status (*read)(const struct setting *setting, struct error *err);
    json_t *(*write)(const struct option_info *option, const void *member);
} types[OPTION_TYPE_COUNT] = {
    [OPTION_SWITCH] = {"switch", "", FORM_SCALAR, read_switch, write_switch},
    [OPTION_INTEGER] = {"integer", "N", FORM_SCALAR, read_integer, write_integer},
    [OPTION_NUMBER] = {"number", "X", FORM_SCALAR, read_number, write_number},
    [OPTION_AMOUNT] = {"number", "X", FORM_SCALAR, read_amount, write_amount},
    [OPTION_RELEASE] = {"release", "RELEASE", FORM_RELEASE, read_release, write_release},
    [OPTION_TEXT] = {"text", "TEXT", FORM_WORD, read_text, write_text},
    [OPTION_CHOICE] = {"choice", "NAME", FORM_WORD, read_choice, write_choice},
    [OPTION_CHOICES] = {"list", "LIST", FORM_LIST, read_choices, write_choices},
    [OPTION_NAMES] = {"list", "LIST", FORM_LIST, read_names, write_names},
    [OPTION_SIZES] = {"sizes", "SIZES", FORM_LIST, read_sizes, write_names},
    [OPTION_PASSES] = {"list", "LIST", FORM_LIST, read_passes, write_passes},
    [OPTION_SELECTED] = {"list", "LIST", FORM_LIST, read_selected, write_passes},
    [OPTION_PLAN] = {"text", "PLAN", FORM_WORD, read_plan, write_text},
    [OPTION_URL] = {.name = "url", .placeholder = "URL", .form = FORM_URL},
    [OPTION_FILE] = {"file", "FILE", FORM_WORD, read_file, write_file},
};

enum option_form option_form(const struct option_info *option)
{
    return types[option->type].form;
}

const char *option_type_name(const struct option_info *option)
{
    return types[option->type].name;
}

const char *option_placeholder(const struct option_info *option)
{
    return option->placeholder ? option->placeholder : types[option->type].placeholder;
}

enum status option_apply(const struct option_info *option, const json_t *value,
                         struct options *options, struct error *err)
{
    struct setting setting = {option, value, json_string_value(value),
                              (char *)options + option->offset, options};
    if (!value && option->type == OPTION_PASSES)
        *(uint64_t *)setting.member = pass_defaults(options->target);
    return value && option->size ? types[option->type].read(&setting, err) : STATUS_OK;
}

enum status option_apply_word(const struct option_info *option, const char *word,
                              struct options *options, struct error *err)
{
    json_t *value = json_string_nocheck(word);
    enum status status = value ? option_apply(option, value, options, err) : error_no_memory(err);
    json_decref(value);
    return status;
}

bool option_is_set(const struct option_info *option, const struct options *options)
{
    const char *member = (const char *)options + option->offset;
    if (option->type == OPTION_AMOUNT)
        return ((const struct amount *)member)->is_set;
    if (option->type == OPTION_PLAN || option->type == OPTION_TEXT ||
        option->type == OPTION_NAMES || option->type == OPTION_SIZES)
        return *member;
    for (size_t i = 0; i < option->size; i++) {
        if (member[i])
            return true;
    }
    return false;
}

json_t *option_to_json(const struct option_info *option, const struct options *options)
{
    return types[option->type].write(option, (const char *)options + option->offset);
}
