/* The sources of models. Each has a folder of its name, which defines source_NAME. */
#ifndef SERVER_SOURCES_LIST_H
#define SERVER_SOURCES_LIST_H

#include "server/sources/source.h"

#define EACH_SOURCE(X)                                                                             \
    X(url)                                                                                         \
    X(mlflow)                                                                                      \
    X(huggingface)                                                                                 \
    X(s3)

#define DECLARE_SOURCE(name) extern const struct source source_##name;
EACH_SOURCE(DECLARE_SOURCE)

#define NUMBER_SOURCE(name) SOURCE_INDEX_##name,
enum { EACH_SOURCE(NUMBER_SOURCE) SOURCE_COUNT };

const struct source *source_at(size_t index);

/* NULL if this version has none of that name. */
const struct source *source_named(const char *name);

/* The sources that have a hook, as a message offers them: "one, two or three". */
struct hook_choices {
    char text[SOURCE_COUNT * (sizeof((struct record *)0)->source + sizeof " or ")];
};
struct hook_choices sources_spell_hooks(void);

#endif
