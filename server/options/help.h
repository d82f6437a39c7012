/* An option's row, put into words. */
#ifndef SERVER_OPTIONS_HELP_H
#define SERVER_OPTIONS_HELP_H

#include "server/options/table.h"

struct option_words {
    char text[512];
};

/* Its help, with its choices or range: "where the weights go: auto (default), always or keep". */
struct option_words option_summary(const struct option_info *option);

/* Its details, and what it needs and turns on, as sentences. May be empty. */
struct option_words option_details(const struct option_info *option);

/* The passes that it needs, each between two `quote`s: "int8" or "int8_static". */
struct option_words option_needs(const struct option_info *option, const char *quote);

#endif
