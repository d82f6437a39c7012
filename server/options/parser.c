#include "server/options/parser.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "server/options/help.h"
#include "server/options/presets.h"
#include "server/options/value.h"

#define LIST_LENGTH_MAX 4096

static enum option_place place_of(const struct option_parser *parser)
{
    return parser->takes_urls ? PLACE_QUERY : PLACE_SETTINGS;
}

/* An option that exists, but not here, is no misspelling of another. */
static enum status refuse_misplaced(const char *typed, struct error *err)
{
    struct names all = {0};
    option_names_add(&all, PLACE_FORM);
    size_t index;
    if (names_nearest(&all, typed, &index) != 0)
        return err->status;
    const struct option_info *option = option_at(option_index(all.items[index]));
    return error_set(err, STATUS_INVALID_OPTION, "\"%s\" %s", option->name,
                     option->type == OPTION_FILE
                         ? "is a file, so it must be a part of a form or a flag of its own"
                         : "is only for a request to the service");
}

/* `row` is option_count() for OPTIONS_OBJECT. */
static enum status find_row(const struct option_parser *parser, const char *typed, bool in_object,
                            size_t *row, struct error *err)
{
    struct names names = {.kind = "option"};
    option_names_add(&names, place_of(parser));
    if (!in_object)
        names_add(&names, OPTIONS_OBJECT);
    size_t index;
    if (names_find(&names, typed, &index, err))
        return refuse_misplaced(typed, err);
    *row = option_index(names.items[index]);
    return STATUS_OK;
}

/* Lists add up, because that is how HTTP clients send an array: one field for each item. */
static enum status merge(struct option_parser *parser, size_t row, json_t *value, bool from_object,
                         struct error *err)
{
    const struct option_info *option = option_at(row);
    json_t *earlier = parser->given[row].value;
    if (!value)
        return STATUS_OK;
    if (json_array_size(earlier) + json_array_size(value) > LIST_LENGTH_MAX)
        return error_set(err, STATUS_LIMIT, "\"%s\" has more than %d items", option->name,
                         LIST_LENGTH_MAX);
    if (!earlier) {
        parser->given[row].value = json_incref(value);
        parser->given[row].from_object = from_object;
        return STATUS_OK;
    }
    if (json_equal(earlier, value))
        return STATUS_OK;
    if (option_form(option) != FORM_LIST || from_object || parser->given[row].from_object)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" is given twice, with different values",
                         option->name);
    return json_array_extend(earlier, value) ? error_no_memory(err) : STATUS_OK;
}

enum status option_parser_add_file(struct option_parser *parser, size_t row, struct error *err)
{
    return merge(parser, row, json_true(), false, err);
}

static bool stands_for_file(const struct option_parser *parser, size_t row, const json_t *json)
{
    return parser->is_stored && option_at(row)->type == OPTION_FILE && json_is_string(json) &&
           strcmp(json_string_value(json), FILE_IS_GIVEN) == 0;
}

static enum status add_member(struct option_parser *parser, const char *key, const json_t *json,
                              struct error *err)
{
    size_t row = 0;
    if (find_row(parser, key, true, &row, err))
        return err->status;
    if (json_is_null(json))
        return STATUS_OK;
    if (stands_for_file(parser, row, json))
        return option_parser_add_file(parser, row, err);
    json_t *value;
    if (option_value_from_json(option_at(row), json, &value, err))
        return err->status;
    enum status status = merge(parser, row, value, true, err);
    json_decref(value);
    return status;
}

static enum status add_object(struct option_parser *parser, const char *text, size_t size,
                              struct error *err)
{
    json_t *object;
    if (option_object_from_text(text, size, &object, err))
        return err->status;
    enum status status = STATUS_OK;
    const char *key;
    json_t *json;
    json_object_foreach (object, key, json) {
        status = add_member(parser, key, json, err);
        if (status)
            break;
    }
    json_decref(object);
    return status;
}

enum status option_parser_add(struct option_parser *parser, const char *name, const char *text,
                              size_t size, struct error *err)
{
    size_t row = 0;
    if (find_row(parser, name, false, &row, err))
        return err->status;
    bool is_object = row == option_count();
    if (size > OPTION_SIZE_MAX_BYTES)
        return error_set(err, STATUS_LIMIT, "\"%s\" is longer than %zu bytes",
                         is_object ? OPTIONS_OBJECT : option_at(row)->name, OPTION_SIZE_MAX_BYTES);
    if (is_object)
        return add_object(parser, text, size, err);

    json_t *value;
    if (option_value_from_text(option_at(row), text, size, &value, err))
        return err->status;
    enum status status = merge(parser, row, value, false, err);
    json_decref(value);
    return status;
}

json_t *option_parser_value(const struct option_parser *parser, const char *name)
{
    return parser->given[option_index(name)].value;
}

static enum status check_needs(const struct option_info *option, const struct options *options,
                               struct error *err)
{
    uint64_t passes = options->passes;
    if (options->max_drift.is_set)
        passes |= quantizing_passes(options->target) & ~options->barred;
    /* A plan comes with the options of its search, which also measures on samples. */
    bool is_used =
        *options->plan.text || (options->max_drift.is_set && option->type == OPTION_FILE);
    if (is_used || passes & option_needed_passes(option))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION, "\"%s\" needs the pass %s; add it to \"passes\"",
                     option->name, option_needs(option, "\"").text);
}

static enum status check_is_dispensable(const struct option_info *option,
                                        const struct options *options, struct error *err)
{
    if (!(options->passes & PASS_BIT(pass_index(option->needed_by))))
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_OPTION, "the pass \"%s\" needs \"%s\": %s",
                     option->needed_by, option->name, option_summary(option).text);
}

/* The switch is in an earlier row, so it has been read. */
static enum status turn_on(const struct option_parser *parser, const struct option_info *option,
                           struct options *options, struct error *err)
{
    size_t row = option_index(option->turns_on);
    bool *is_on = (bool *)((char *)options + option_at(row)->offset);
    if (parser->given[row].value && !*is_on)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" is false, but %s is given",
                         option->turns_on, option->name);
    *is_on = true;
    return STATUS_OK;
}

static bool asks_for_something(const struct option_parser *parser, size_t row,
                               const struct options *options)
{
    const struct option_info *option = option_at(row);
    return option->size ? option_is_set(option, options) : parser->given[row].value != NULL;
}

/* What is given wins over a preset, and so does a plan, which needs no search. */
static enum status apply_preset(const struct option_parser *parser, size_t row,
                                struct options *options, struct error *err)
{
    const char *text;
    if (parser->given[row].value || option_parser_value(parser, "plan"))
        return STATUS_OK;
    if (presets_value(option_parser_value(parser, "passes"), row, &text, err))
        return err->status;
    return *text ? option_apply_word(option_at(row), text, options, err) : STATUS_OK;
}

static enum status check_search(const struct options *options, struct error *err)
{
    if (*options->plan.text && options->max_drift.is_set)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"plan\" makes a candidate with no search; leave out \"max_drift\"");
    if (options->drift && !options->max_drift.is_set && !*options->plan.text)
        return error_set(err, STATUS_INVALID_OPTION, "\"drift\" needs \"max_drift\", its limit");
    if (options->plan.is_calibrated && !options->samples)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"plan\" is calibrated, so it needs the \"samples\" of its search again");
    return STATUS_OK;
}

static enum status apply_row(const struct option_parser *parser, size_t row,
                             struct options *options, struct error *err)
{
    const struct option_info *option = option_at(row);
    if (option_apply(option, parser->given[row].value, options, err) ||
        (option->is_for_presets && apply_preset(parser, row, options, err)))
        return err->status;
    return option->turns_on && asks_for_something(parser, row, options)
               ? turn_on(parser, option, options, err)
               : STATUS_OK;
}

static enum status check_data_name(const char *name, struct error *err)
{
    const char *star = strchr(name, '*');
    const char *dot = strrchr(name, '.');
    bool is_taken = strcmp(name, "report.json") == 0 || (dot && strcasecmp(dot, ".onnx") == 0) ||
                    (star && !star[1]);
    if (strpbrk(name, "/\\") || (star && strchr(star + 1, '*')) ||
        (dot && !name[strspn(name, ".")]))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"data_name\" must be a file's name, with no folder and at most one *");
    for (const char *at = name; *at; at++) {
        if (iscntrl((unsigned char)*at))
            return error_set(err, STATUS_INVALID_OPTION, "\"data_name\" has a control character");
    }
    if (is_taken)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"data_name\" must not be a model's or the report's name; try *_data");
    return STATUS_OK;
}

enum status option_parser_finish(const struct option_parser *parser, struct options *options,
                                 struct error *err)
{
    *options = (struct options){0};
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (apply_row(parser, row, options, err))
            return err->status;
        if (asks_for_something(parser, row, options)
                ? option->needs && !parser->only_compares && check_needs(option, options, err)
                : option->needed_by && check_is_dispensable(option, options, err))
            return err->status;
    }
    return check_data_name(options->data_name, err) ? err->status : check_search(options, err);
}

/* Other rows are left out, as they may wait for an option that has yet to arrive. */
bool option_parser_wants_verify(const struct option_parser *parser)
{
    struct options options = {0};
    struct error err;
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (strcmp(option->turns_on ? option->turns_on : option->name, "verify") == 0 &&
            apply_row(parser, row, &options, &err))
            return false;
    }
    return options.verify;
}

void option_parser_fini(struct option_parser *parser)
{
    for (size_t row = 0; row < OPTIONS_MAX; row++)
        json_decref(parser->given[row].value);
}
