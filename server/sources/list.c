#include "server/sources/list.h"

#include <string.h>

#define POINT_AT_SOURCE(name) &source_##name,
static const struct source *const sources[] = {EACH_SOURCE(POINT_AT_SOURCE)};

#define CHECK_LENGTH(name)                                                                         \
    _Static_assert(sizeof #name <= sizeof((struct record *)0)->source, "a record cuts " #name);
EACH_SOURCE(CHECK_LENGTH)

const struct source *source_at(size_t index)
{
    return sources[index];
}

const struct source *source_named(const char *name)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (strcmp(name, sources[i]->name) == 0)
            return sources[i];
    }
    return NULL;
}

struct hook_choices sources_spell_hooks(void)
{
    size_t left = 0;
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        left += sources[i]->hook != NULL;
    struct hook_choices choices = {.text = ""};
    char *end = choices.text;
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        if (!sources[i]->hook)
            continue;
        end = stpcpy(end, sources[i]->name);
        if (--left)
            end = stpcpy(end, left == 1 ? " or " : ", ");
    }
    return choices;
}
