/* Lists of passes, and presets: the names that stand for such lists. */
#ifndef SERVER_OPTIONS_PRESETS_H
#define SERVER_OPTIONS_PRESETS_H

#include <jansson.h>

#include "server/options/table.h"

/* Presets belong to the process. They are defined at its start, before any other thread runs. */
MUST_CHECK enum status presets_define_built_in(struct error *err);

/*
 * `list` is written like `passes`, and may hold options such as max_drift=0.01. It replaces a
 * built-in preset, and adds to any other.
 */
MUST_CHECK enum status preset_define(const char *name, const char *list, struct error *err);

size_t preset_count(void);
const char *preset_name(size_t index);
uint64_t preset_passes(size_t index, enum target target);

/* What it gives the option in that row of the table, or an empty text. */
const char *preset_value(size_t index, size_t row);

/* The same for the presets in a list, which may be NULL. They must agree. */
MUST_CHECK enum status presets_value(const json_t *list, size_t row, const char **value,
                                     struct error *err);

/* The catalogue's names, in its order. */
struct names pass_names(void);

/* The passes, then "default", then the presets. */
struct names pass_list_names(void);

/* `list` is a JSON array of passes, presets and "default", each perhaps after a minus. */
MUST_CHECK enum status passes_select(const json_t *list, enum target target, uint64_t *passes,
                                     struct error *err);

/* Those that a valid list, or a preset in it, subtracts, and that it does not select. */
uint64_t passes_subtracted(const json_t *list, enum target target);

/* Those that the list adds by their own names, not through `default` or a preset. */
uint64_t passes_named_in(const json_t *list);

#endif
