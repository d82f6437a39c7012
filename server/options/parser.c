#include "server/options/parser.h"

#include <assert.h>
#include <string.h>

#include "server/options/value.h"

#define LIST_LENGTH_MAX 4096

static void add_table_names(struct names *names)
{
    assert(option_count() <= OPTIONS_MAX);
    for (size_t i = 0; i < option_count(); i++)
        names_add(names, option_at(i)->name);
}

void option_names_add(struct names *names)
{
    add_table_names(names);
    names_add(names, "options");
}

const char *option_url_name(enum url_option which)
{
    return which == URL_OF_MODEL ? "model_url" : "callback_url";
}

void option_url_names_add(struct names *names)
{
    for (enum url_option which = 0; which < URL_OPTION_COUNT; which++)
        names_add(names, option_url_name(which));
}

/* `text` is NULL for a value that is no string. A form sends a blank field as an empty one. */
static enum status add_url(struct option_parser *parser, size_t which, const char *text,
                           size_t size, struct error *err)
{
    const char *name = option_url_name((enum url_option)which);
    if (text && size == 0)
        return STATUS_OK;
    json_t *url = text && !memchr(text, 0, size) ? json_stringn(text, size) : NULL;
    if (!url)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" must be a URL, as text", name);
    bool differs = parser->urls[which] && !json_equal(parser->urls[which], url);
    json_decref(parser->urls[which]);
    parser->urls[which] = url;
    if (differs)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" is given twice, with different values",
                         name);
    return STATUS_OK;
}

/* Lists add up, because that is how HTTP clients send an array: one field for each item. */
static enum status merge(struct option_parser *parser, size_t row, json_t *value, bool from_object,
                         struct error *err)
{
    const struct option_info *option = option_at(row);
    json_t *earlier = parser->given[row].value;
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
    if (option->kind != OPTION_LIST || from_object || parser->given[row].from_object)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" is given twice, with different values",
                         option->name);
    return json_array_extend(earlier, value) ? error_no_memory(err) : STATUS_OK;
}

static enum status add_member(struct option_parser *parser, const char *key, const json_t *json,
                              struct error *err)
{
    struct names names = {.kind = "option"};
    add_table_names(&names);
    if (parser->takes_urls)
        option_url_names_add(&names);
    size_t row;
    if (names_find(&names, key, &row, err))
        return err->status;
    if (json_is_null(json))
        return STATUS_OK;
    if (row >= option_count())
        return add_url(parser, row - option_count(), json_string_value(json),
                       json_string_length(json), err);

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
    struct names names = {.kind = "option"};
    option_names_add(&names);
    if (parser->takes_urls)
        option_url_names_add(&names);
    size_t row;
    if (names_find(&names, name, &row, err))
        return err->status;
    if (size > OPTION_SIZE_MAX_BYTES)
        return error_set(err, STATUS_LIMIT, "\"%s\" is longer than %zu bytes", names.items[row],
                         OPTION_SIZE_MAX_BYTES);
    if (row == option_count())
        return add_object(parser, text, size, err);
    if (row > option_count())
        return add_url(parser, row - option_count() - 1, text, size, err);

    json_t *value;
    if (option_value_from_text(option_at(row), text, size, &value, err))
        return err->status;
    enum status status = merge(parser, row, value, false, err);
    json_decref(value);
    return status;
}

enum status option_parser_finish(const struct option_parser *parser, struct options *options,
                                 struct error *err)
{
    *options = (struct options){.verify = parser->has_verify_inputs};
    for (size_t row = 0; row < option_count(); row++) {
        if (option_at(row)->apply(parser->given[row].value, options, err))
            return err->status;
    }
    return STATUS_OK;
}

bool option_parser_wants_verify(const struct option_parser *parser)
{
    struct options options = {.verify = parser->has_verify_inputs};
    struct error err;
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        if (strncmp(option->name, "verify", strlen("verify")) == 0 &&
            option->apply(parser->given[row].value, &options, &err))
            return false;
    }
    return options.verify;
}

void option_parser_fini(struct option_parser *parser)
{
    for (size_t row = 0; row < OPTIONS_MAX; row++)
        json_decref(parser->given[row].value);
    for (size_t which = 0; which < URL_OPTION_COUNT; which++)
        json_decref(parser->urls[which]);
}
