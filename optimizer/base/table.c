#include "optimizer/base/table.h"

#include <string.h>

struct table_entry {
    const void *key;
    void *value;
    uint32_t size, hash;
};

static uint64_t mix(uint64_t state, uint64_t word)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Seeded with a randomized address, so a model cannot be built of names that all collide. */
static uint32_t hash_bytes(const struct table *table, const unsigned char *key, size_t size)
{
    uint64_t state = mix((uintptr_t)table->arena, size);
    uint64_t word = 0;
    for (; size >= sizeof word; key += sizeof word, size -= sizeof word) {
        memcpy(&word, key, sizeof word);
        state = mix(state, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | key[size - 1];
    return (uint32_t)mix(mix(state, word), 0);
}

static struct table_entry *find(const struct table *table, const void *key, size_t size,
                                uint32_t hash)
{
    size_t mask = table->capacity - 1;
    for (size_t at = hash & mask;; at = (at + 1) & mask) {
        struct table_entry *entry = &table->entries[at];
        if (!entry->value ||
            (entry->hash == hash && entry->size == size && !memcmp(entry->key, key, size)))
            return entry;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 8;
    table->entries = NEW(table->arena, struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct table_entry *entry = &old.entries[i];
        if (entry->value)
            *find(table, entry->key, entry->size, entry->hash) = *entry;
    }
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    return table->count ? find(table, key, size, hash_bytes(table, key, size))->value : NULL;
}

void *table_get_text(const struct table *table, const char *key)
{
    return table_get(table, key, strlen(key));
}

void table_set(struct table *table, const void *key, size_t size, void *value)
{
    if (table->count * 4 >= table->capacity * 3)
        grow(table);
    uint32_t hash = hash_bytes(table, key, size);
    struct table_entry *entry = find(table, key, size, hash);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value, (uint32_t)size, hash};
}

void table_set_text(struct table *table, const char *key, void *value)
{
    table_set(table, key, strlen(key), value);
}
