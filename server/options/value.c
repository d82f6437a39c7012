#include "server/options/value.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/json_parse.h"
#include "server/base/json_print.h"
#include "server/base/text.h"
#include "server/options/sizes.h"

#define SPACES " \t\r\n"
#define SEPARATORS ",;\"'" SPACES /* Spreadsheets and cmd.exe leave quotes around names. */

struct slice {
    const char *start;
    size_t size;
};

/* Joined files have a mark each. Trimming twice changes nothing, as stored options need. */
static struct slice trim(const char *start, size_t size)
{
    size_t mark_size = strlen(BYTE_ORDER_MARK);
    size_t skip = 0;
    while (skip < size) {
        if (size - skip >= mark_size && !memcmp(start + skip, BYTE_ORDER_MARK, mark_size))
            skip += mark_size;
        else if (strchr(SPACES, start[skip]))
            skip++;
        else
            break;
    }
    while (size > skip && strchr(SPACES, start[size - 1]))
        size--;
    return (struct slice){start + skip, size - skip};
}

static enum status check_is_text(const char *name, const char *text, size_t size, struct error *err)
{
    if (memchr(text, '\0', size))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" holds NUL bytes, as UTF-16 does; save it as UTF-8", name);
    return STATUS_OK;
}

static enum status parse_json(const char *name, struct slice text, json_t **json, struct error *err)
{
    json_error_t cause;
    if (json_parse(text.start, text.size, JSON_REJECT_DUPLICATES, json, &cause, err))
        return err->status;
    if (!*json)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" is not valid JSON: %s (line %d, column %d)", name, cause.text,
                         cause.line, cause.column);
    return STATUS_OK;
}

/* Not checked for UTF-8: a word is only ever compared, or quoted through text_to_json. */
static json_t *word_create(struct slice text)
{
    return json_stringn_nocheck(text.start, text.size);
}

static enum status append_word(json_t *list, struct slice word, struct error *err)
{
    return json_array_append_new(list, word_create(word)) ? error_no_memory(err) : STATUS_OK;
}

static enum status append_array(json_t *list, const char *name, const json_t *array,
                                struct error *err)
{
    if (!json_is_array(array))
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" must be a JSON array or a comma list%s", name,
                         json_is_object(array) ? "; a JSON object belongs in \"options\"" : "");
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *item = json_array_get(array, i);
        if (!json_is_string(item))
            return error_set(err, STATUS_INVALID_OPTION, "item %zu of \"%s\" is not a string",
                             i + 1, name);
        if (append_word(list, trim(json_string_value(item), json_string_length(item)), err))
            return err->status;
    }
    return STATUS_OK;
}

/* {"pixels": [1, 3]} gives the item pixels=[1,3]. */
static enum status append_members(json_t *list, const json_t *object, struct error *err)
{
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)object, key, member) {
        char *sizes = json_text(member, JSON_COMPACT | JSON_ENCODE_ANY);
        json_t *item = sizes ? json_sprintf("%s=%s", key, sizes) : NULL;
        enum status status =
            item ? append_word(list, trim(json_string_value(item), json_string_length(item)), err)
                 : error_no_memory(err);
        json_decref(item);
        free(sizes);
        if (status)
            return status;
    }
    return STATUS_OK;
}

static enum status append_json(json_t *list, const struct option_info *option, const json_t *json,
                               struct error *err)
{
    return option->type == OPTION_SIZES && json_is_object(json)
               ? append_members(list, json, err)
               : append_array(list, option->name, json, err);
}

/* Sizes hold separators of their own. */
static size_t word_length(const struct option_info *option, const char *text)
{
    return option->type == OPTION_SIZES ? sizes_item_length(text) : strcspn(text, SEPARATORS);
}

static enum status split_words(json_t *list, const struct option_info *option, const char *text,
                               struct error *err)
{
    for (text += strspn(text, SEPARATORS); *text; text += strspn(text, SEPARATORS)) {
        size_t length = word_length(option, text);
        struct slice word = trim(text, length);
        if (word.size && append_word(list, word, err))
            return err->status;
        text += length;
    }
    return STATUS_OK;
}

static enum status append_words(json_t *list, const struct option_info *option, struct slice text,
                                struct error *err)
{
    json_t *ended = word_create(text);
    enum status status =
        ended ? split_words(list, option, json_string_value(ended), err) : error_no_memory(err);
    json_decref(ended);
    /* Most likely an unset shell variable, and "none" and "default" are both plausible. */
    if (!status && json_array_size(list) == 0)
        return error_set(err, STATUS_INVALID_OPTION,
                         "\"%s\" is empty; leave it out for the default%s", option->name,
                         option->needs_an_item ? "" : ", or write [] for none");
    return status;
}

static enum status append_text(json_t *list, const struct option_info *option, struct slice text,
                               struct error *err)
{
    if (text.size == 0 || !strchr("[{", text.start[0]))
        return append_words(list, option, text, err);
    json_t *json;
    if (parse_json(option->name, text, &json, err))
        return err->status;
    enum status status = append_json(list, option, json, err);
    json_decref(json);
    return status;
}

static enum status keep_if_ok(enum status status, json_t **value)
{
    if (status) {
        json_decref(*value);
        *value = NULL;
    }
    return status;
}

static enum status not_a_url(const struct option_info *option, struct error *err)
{
    return error_set(err, STATUS_INVALID_OPTION, "\"%s\" must be a URL, as text", option->name);
}

/* A form sends a blank field as an empty one. */
static enum status url_from_text(const struct option_info *option, const char *text, size_t size,
                                 json_t **value, struct error *err)
{
    *value = NULL;
    if (!size)
        return STATUS_OK;
    if (memchr(text, '\0', size) || !text_is_utf8(text, size))
        return not_a_url(option, err);
    *value = json_stringn(text, size);
    return *value ? STATUS_OK : error_no_memory(err);
}

enum status option_value_from_text(const struct option_info *option, const char *text, size_t size,
                                   json_t **value, struct error *err)
{
    enum option_form form = option_form(option);
    if (form == FORM_URL)
        return url_from_text(option, text, size, value, err);
    if (check_is_text(option->name, text, size, err))
        return err->status;
    *value = form == FORM_LIST ? json_array() : word_create(trim(text, size));
    if (!*value)
        return error_no_memory(err);
    if (form != FORM_LIST)
        return STATUS_OK;
    return keep_if_ok(append_text(*value, option, trim(text, size), err), value);
}

static enum status spell_scalar(const struct option_info *option, const json_t *json,
                                json_t **value, struct error *err)
{
    if (!json_is_number(json) && !json_is_boolean(json))
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" must be a single value", option->name);
    char text[64];
    size_t size = json_dumpb(json, text, sizeof text, JSON_ENCODE_ANY);
    if (!size)
        return error_no_memory(err);
    return option_value_from_text(option, text, size <= sizeof text ? size : 0, value, err);
}

enum status option_value_from_json(const struct option_info *option, const json_t *json,
                                   json_t **value, struct error *err)
{
    if (json_is_string(json))
        return option_value_from_text(option, json_string_value(json), json_string_length(json),
                                      value, err);
    enum option_form form = option_form(option);
    if (form == FORM_URL)
        return not_a_url(option, err);
    if (form == FORM_SCALAR)
        return spell_scalar(option, json, value, err);
    if (form == FORM_RELEASE)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "\"%s\" must be a string: quote it, as in \"1.20\", since the number 1.20 is 1.2",
            option->name);
    if (form == FORM_WORD)
        return error_set(err, STATUS_INVALID_OPTION, "\"%s\" must be a string", option->name);
    *value = json_array();
    if (!*value)
        return error_no_memory(err);
    return keep_if_ok(append_json(*value, option, json, err), value);
}

enum status option_object_from_text(const char *text, size_t size, json_t **value,
                                    struct error *err)
{
    if (check_is_text("options", text, size, err) ||
        parse_json("options", trim(text, size), value, err))
        return err->status;
    if (json_is_object(*value))
        return STATUS_OK;
    error_set(err, STATUS_INVALID_OPTION,
              "\"options\" must be a JSON object, such as {\"passes\": [\"gelu\"]}");
    return keep_if_ok(STATUS_INVALID_OPTION, value);
}
