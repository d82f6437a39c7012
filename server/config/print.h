/* Shows settings to a person. */
#ifndef SERVER_CONFIG_PRINT_H
#define SERVER_CONFIG_PRINT_H

#include "server/config/settings.h"

/* In the syntax of the file, with the source of each value that is no default. Hides secrets. */
void settings_print(const struct settings *settings);

/* The flags with their defaults, for --help. */
void settings_print_flags(const struct config *defaults);

#endif
