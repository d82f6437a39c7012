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

/* A new reference to what takes the value's place. */
static json_t *changed(json_t *json, unsigned *seed)
{
    static const char *const others[] = {
        "null", "true", "-1", "9223372036854775807", "1e300", "\"\"", "[]", "{}", "[null]"};
    if (pick(seed, 12) == 0)
        return json_loads(others[pick(seed, COUNT_OF(others))], JSON_DECODE_ANY, NULL);
    if (json_array_size(json)) {
        size_t at = pick(seed, json_array_size(json));
        json_t *item = changed(json_array_get(json, at), seed);
        pick(seed, 4) ? json_array_set_new(json, at, item) : json_array_append_new(json, item);
    } else if (json_object_size(json)) {
        void *member = json_object_iter(json);
        for (size_t skip = pick(seed, json_object_size(json)); skip; skip--)
            member = json_object_iter_next(json, member);
        if (pick(seed, 12))
            json_object_iter_set_new(json, member, changed(json_object_iter_value(member), seed));
        else
            json_object_del(json, json_object_iter_key(member));
    } else {
        return other_text(json_is_string(json) ? json_string_value(json) : "", seed);
    }
    return json_incref(json);
}

size_t mutate_json(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    json_t *json = pick(&seed, 8) ? json_loadb((const char *)data, size, 0, NULL) : NULL;
    json_t *other = json ? changed(json, &seed) : NULL;
    size_t needed = json_dumpb(other, NULL, 0, JSON_COMPACT);
    size =
        needed && needed <= max_size ? json_dumpb(other, (char *)data, max_size, JSON_COMPACT) : 0;
    json_decref(json);
    json_decref(other);
    return size;
}
