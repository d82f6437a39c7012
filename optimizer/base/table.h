/* A hash table from byte strings to pointers. It cannot be iterated, so no order can leak out. */
#ifndef OPTIMIZER_BASE_TABLE_H
#define OPTIMIZER_BASE_TABLE_H

#include <stdint.h>

#include "optimizer/base/arena.h"

struct table_entry;

/* Initialize with {.arena = ...}. */
struct table {
    struct arena *arena;
    struct table_entry *entries;
    size_t count, capacity;
};

/* The value stored under the key, or NULL. */
void *table_get(const struct table *table, const void *key, size_t size);
void *table_get_text(const struct table *table, const char *key);

/* Keeps the key's address, not a copy. The value must not be NULL. */
void table_set(struct table *table, const void *key, size_t size, void *value);
void table_set_text(struct table *table, const char *key, void *value);

#endif
