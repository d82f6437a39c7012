#include "server/config/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/address.h"
#include "server/config/aws.h"
#include "server/config/hook_rules.h"
#include "server/config/quantity.h"

/* So a JSON array of strings reads as a list too. Brackets are trimmed apart, for IPv6's sake. */
#define LIST_SEPARATORS ", \t\r\n\"'"

static void release(struct held_value *held)
{
    for (size_t i = 0; i < held->item_count; i++)
        free(held->items[i]);
    free(held->items);
    free(held->text);
    *held = (struct held_value){0};
}

static enum status append_item(struct held_value *held, const char *text, size_t length,
                               struct error *err)
{
    char **items = realloc(held->items, (held->item_count + 1) * sizeof *items);
    if (!items)
        return error_no_memory(err);
    held->items = items;
    items[held->item_count] = strndup(text, length);
    if (!items[held->item_count])
        return error_no_memory(err);
    held->item_count++;
    return STATUS_OK;
}

static enum status add_items(struct held_value *held, const char *text, struct text_list *list,
                             struct error *err)
{
    while (*(text += strspn(text, LIST_SEPARATORS))) {
        size_t length = strcspn(text, LIST_SEPARATORS);
        if (strspn(text, "[]") < length && append_item(held, text, length, err))
            return err->status;
        text += length;
    }
    *list = (struct text_list){held->item_count, (const char *const *)held->items};
    return STATUS_OK;
}

static enum status set_log_level(const char *text, const char **level, struct error *err)
{
    struct names names = {.items = {"error", "info", "debug"}, .count = 3};
    size_t index;
    if (names_nearest(&names, text, &index) > 0)
        return error_set(err, STATUS_INVALID_OPTION,
                         "log_level takes error, info or debug, not \"%.64s\"", text);
    *level = names.items[index];
    return STATUS_OK;
}

static enum status set_text(const struct key *key, struct held_value *held, const char *text,
                            const char **value, struct error *err)
{
    /* Most likely an unset shell variable, which must not turn access control off. */
    if (!*text)
        return error_set(err, STATUS_INVALID_OPTION, "%s is empty; leave it out for the default",
                         key->name);
    if (key->kind == KEY_PATH && text[0] == '~')
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s starts with ~, which only a shell expands; write the whole path",
                         key->name);
    if (key->kind == KEY_ADDRESS && address_parse(text, &(struct address){0}, err))
        return err->status;
    *value = held->text = strdup(text);
    return held->text ? STATUS_OK : error_no_memory(err);
}

enum status settings_set(struct settings *settings, size_t row, const char *text,
                         enum setting_source source, struct error *err)
{
    const struct key *key = key_at(row);
    struct held_value *held = &settings->held[row];
    void *member = key_member(key, &settings->config);
    if (key->kind != KEY_LIST || held->source != source)
        release(held);
    held->source = source;

    if (key_is_number(key))
        return quantity_parse(key, text, member, err);
    if (key->kind == KEY_LIST)
        return add_items(held, text, member, err);
    if (key->kind == KEY_SWITCH)
        return switch_parse(key->name, text, member, err);
    if (key->kind == KEY_LOG_LEVEL)
        return set_log_level(text, member, err);
    if (set_text(key, held, text, member, err))
        return err->status;
    /* Flags come after the environment has been read. */
    return source == SOURCE_FLAG ? settings_derive_from_aws(settings, err) : STATUS_OK;
}

/* The XDG specification says to ignore a relative path. */
static const char *absolute_folder(const char *variable)
{
    const char *folder = getenv(variable);
    return folder && folder[0] == '/' ? folder : NULL;
}

enum status settings_init(struct settings *settings, struct error *err)
{
    *settings = (struct settings){0};
    config_init(&settings->config);

    const char *state = absolute_folder("XDG_STATE_HOME");
    const char *base = state ? state : absolute_folder("HOME");
    if (!base)
        return STATUS_OK;
    struct names names = key_names();
    char *folder;
    if (asprintf(&folder, "%s%s/onnxfuse", base, state ? "" : "/.local/state") < 0)
        return error_no_memory(err);
    size_t row;
    names_nearest(&names, "data_dir", &row);
    settings->config.data_dir = settings->held[row].text = folder;
    return STATUS_OK;
}

void settings_fini(struct settings *settings)
{
    for (size_t row = 0; row < KEYS_MAX; row++)
        release(&settings->held[row]);
    hook_rules_destroy(settings->config.rules);
}

enum status error_at_line(struct error *err, const char *path, int line_number)
{
    char place[256];
    snprintf(place, sizeof place, "%.200s:%d", path, line_number);
    return error_at(err, place);
}
