/* Changes one value of a JSON text, so that the text still parses. */
#ifndef TESTS_FUZZ_JSON_MUTATION_H
#define TESTS_FUZZ_JSON_MUTATION_H

#include <stddef.h>
#include <stdint.h>

/* The new size, or 0 if the bytes should be changed blindly this time. */
size_t mutate_json(uint8_t *data, size_t size, size_t max_size, unsigned seed);

/* The same, within one member of an object. */
size_t mutate_json_member(uint8_t *data, size_t size, size_t max_size, const char *key,
                          unsigned seed);

#endif
