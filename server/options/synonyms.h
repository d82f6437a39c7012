/* What other tools call things that have another name here. */
#ifndef SERVER_OPTIONS_SYNONYMS_H
#define SERVER_OPTIONS_SYNONYMS_H

#include "server/options/names.h"

/* What to type in its place. Empty if it is no such word. */
struct name_text synonym_find(const struct names *names, const char *typed);

#endif
