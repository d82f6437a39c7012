/* How people write sizes: batch=1, pixels = 1 x 3 x 224 x 224, or pixels:[1,3,224,224]. */
#ifndef SERVER_OPTIONS_SIZES_H
#define SERVER_OPTIONS_SIZES_H

#include <stddef.h>

#include "optimizer/base/status.h"

/* The length of the first item of `text`, which does not start with a separator. Never 0. */
size_t sizes_item_length(const char *text);

/* Writes the item as NAME=1x3x224. `option` is what an error calls the whole. */
MUST_CHECK enum status sizes_item_spell(const char *option, const char *item, char *spelled,
                                        size_t size, struct error *err);

#endif
