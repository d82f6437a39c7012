#include "tests/fuzz/json_mutation.h"

#include <stdlib.h>
#include <string.h>

#include "server/base/text.h"
#include "tests/fuzz/fuzz.h"

#define TEXT_BYTES 2200

static size_t pick(unsigned *seed, size_t count)
{
    return (size_t)rand_r(seed) % count;
}

static json_t *other_text(const char *old, unsigned *seed)
{
    /* Around the sizes of the hooks' buffers. */
    static const size_t limits[] = {32, 64, 200, 256, 1024, 2048};
    char text[TEXT_BYTES + 1] = {0};
    size_t size = strnlen(old, TEXT_BYTES), wanted = limits[pick(seed, COUNT_OF(limits))];
    wanted = wanted - 8 + pick(seed, 12);
    memcpy(text, old, size);
    if (size && size < wanted && pick(seed, 6) == 0) {
        size_t at = pick(seed, size);
        memmove(text + at + wanted - size, text + at, size - at);
        memset(text + at, old[at], wanted - size);
    } else {
        text[LLVMFuzzerMutate((uint8_t *)text, size, TEXT_BYTES)] = '\0';
    }
    return text_to_json(text);
}

static size_t count_values(json_t *json)
{
    size_t count = 1;
    for (size_t i = 0; i < json_array_size(json); i++)
        count += count_values(json_array_get(json, i));
    for (void *at = json_object_iter(json); at; at = json_object_iter_next(json, at))
        count += count_values(json_object_iter_value(at));
    return count;
}

static json_t *other_value(json_t *json, unsigned *seed)
{
    static const char *const others[] = {
        "null", "true", "-1", "9223372036854775807", "1e300", "\"\"", "[]", "{}", "[null]"};
    /* HTTP's statuses, and what an enum or a size may be. */
    static const int numbers[] = {0, 1, 2, 3, 11, 200, 206, 302, 401, 403, 404, 416, 429, 500};
    if (json_is_string(json) && pick(seed, 8))
        return other_text(json_string_value(json), seed);
    if (json_is_integer(json) && pick(seed, 3))
        return json_integer(numbers[pick(seed, COUNT_OF(numbers))]);
    if (json_is_boolean(json) && pick(seed, 2))
        return json_boolean(json_is_false(json));
    if (pick(seed, 8) == 0)
        return other_text("", seed);
    return json_loads(others[pick(seed, COUNT_OF(others))], JSON_DECODE_ANY, NULL);
}

/* A new reference to what takes the place of `json`, once its value number `at` is changed. */
static json_t *changed(json_t *json, size_t at, unsigned *seed)
{
    if (at-- == 0)
        return other_value(json, seed);
    void *member = json_object_iter(json);
    for (size_t i = 0;; i++, member = json_object_iter_next(json, member)) {
        json_t *inner = member ? json_object_iter_value(member) : json_array_get(json, i);
        size_t count = count_values(inner);
        if (at >= count) {
            at -= count;
            continue;
        }
        if (at == 0 && pick(seed, 6) == 0)
            member ? json_object_del(json, json_object_iter_key(member))
                   : json_array_remove(json, i);
        else if (member)
            json_object_iter_set_new(json, member, changed(inner, at, seed));
        else if (pick(seed, 8) || json_array_insert_new(json, i, json_deep_copy(inner)) == 0)
            json_array_set_new(json, i, changed(json_array_get(json, i), at, seed));
        return json_incref(json);
    }
}

static json_t *changed_anywhere(json_t *json, unsigned *seed)
{
    return json ? changed(json, pick(seed, count_values(json)), seed) : NULL;
}

/* Releases `json`. */
static size_t print(json_t *json, uint8_t *data, size_t max_size)
{
    size_t size = json_dumpb(json, NULL, 0, JSON_COMPACT);
    size = size && size <= max_size ? json_dumpb(json, (char *)data, max_size, JSON_COMPACT) : 0;
    json_decref(json);
    return size;
}

size_t mutate_json(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    json_t *json = pick(&seed, 8) ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    size = print(changed_anywhere(json, &seed), data, max_size);
    json_decref(json);
    return size;
}

size_t mutate_json_member(uint8_t *data, size_t size, size_t max_size, const char *key,
                          unsigned seed)
{
    json_t *json = json_loadb((const char *)data, size, 0, NULL);
    json_object_set_new(json, key, changed_anywhere(json_object_get(json, key), &seed));
    return print(json, data, max_size);
}
