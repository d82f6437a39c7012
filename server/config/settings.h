/* A configuration that is being put together from its sources, and the memory behind its texts. */
#ifndef SERVER_CONFIG_SETTINGS_H
#define SERVER_CONFIG_SETTINGS_H

#include "server/config/keys.h"

/* In rising precedence, which is the order in which the last three must be applied. */
enum setting_source { SOURCE_DEFAULT, SOURCE_AWS, SOURCE_FILE, SOURCE_ENVIRONMENT, SOURCE_FLAG };

struct settings {
    struct config config;
    struct held_value {
        enum setting_source source;
        char *text;
        char **items;
        size_t item_count;
    } held[KEYS_MAX]; /* By row of the table. */
};

/* The defaults. Call settings_fini even if it fails. */
MUST_CHECK enum status settings_init(struct settings *settings, struct error *err);

/* Copies `text`. A list grows within one source, and starts anew with the next. */
MUST_CHECK enum status settings_set(struct settings *settings, size_t row, const char *text,
                                    enum setting_source source, struct error *err);

void settings_fini(struct settings *settings);

/* Puts "PATH:LINE: " before the message. */
enum status error_at_line(struct error *err, const char *path, int line_number);

#endif
