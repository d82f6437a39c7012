/* The table of settings. A row here is a key of the file, a variable and a flag. */
#ifndef SERVER_CONFIG_KEYS_H
#define SERVER_CONFIG_KEYS_H

#include "server/config/config.h"
#include "server/options/names.h"

#define KEYS_MAX 96

enum key_kind {
    /* uint64_t */
    KEY_COUNT,
    KEY_SIZE,
    KEY_DURATION,
    /* const char * */
    KEY_ADDRESS,
    KEY_PATH,
    KEY_TEXT,
    KEY_LOG_LEVEL,
    KEY_SECRET, /* Never a flag, which `ps` would show, and never printed. */
    /* bool */
    KEY_SWITCH,
    /* struct text_list */
    KEY_LIST,
};

struct key {
    const char *name;
    size_t offset; /* Of its member in struct config. */
    enum key_kind kind;
    const char *help;
    uint64_t default_number, min, max;
    const char *default_text;
};

size_t key_count(void);
const struct key *key_at(size_t index);
struct names key_names(void);

static inline bool key_is_number(const struct key *key)
{
    return key->kind == KEY_COUNT || key->kind == KEY_SIZE || key->kind == KEY_DURATION;
}

static inline void *key_member(const struct key *key, struct config *config)
{
    return (char *)config + key->offset;
}

static inline const void *key_value(const struct key *key, const struct config *config)
{
    return (const char *)config + key->offset;
}

#endif
