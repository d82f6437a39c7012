#include "server/base/text.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xEF\xBF\xBD"
#define REPLACEMENT_SIZE (sizeof REPLACEMENT - 1)

/* The length of the well-formed UTF-8 sequence that `text` starts with, or 0. */
static size_t sequence_length(const char *text)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] > 0xF4)
        return 0;

    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    unsigned point = bytes[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point < smallest[length] || point > 0x10FFFF || surrogate ? 0 : length;
}

bool text_is_utf8(const char *text, size_t size)
{
    size_t length = 1;
    for (size_t at = 0; at < size && length; at += length) {
        char next[5] = {0}; /* The text need not end with a NUL. */
        memcpy(next, text + at, size - at < 4 ? size - at : 4);
        length = sequence_length(next);
    }
    return length > 0;
}

json_t *text_to_json(const char *text)
{
    char *clean = malloc(strlen(text) * REPLACEMENT_SIZE + 1);
    if (!clean)
        return NULL;
    char *end = clean;
    while (*text) {
        size_t length = sequence_length(text);
        size_t size = length ? length : REPLACEMENT_SIZE;
        memcpy(end, length ? text : REPLACEMENT, size);
        end += size;
        text += length ? length : 1;
    }
    json_t *string = json_stringn_nocheck(clean, (size_t)(end - clean));
    free(clean);
    return string;
}

const char *text_find_last(const char *text, char wanted, size_t length)
{
    while (length--) {
        if (text[length] == wanted)
            return text + length;
    }
    return NULL;
}

/* Terminals also act on the C1 range, U+0080 to U+009F. */
static bool is_control(const char *text)
{
    unsigned char first = (unsigned char)text[0];
    return first < 0x20 || first == 0x7F || (first == 0xC2 && (unsigned char)text[1] < 0xA0);
}

void text_print(FILE *stream, const char *text)
{
    while (*text) {
        size_t length = sequence_length(text);
        if (length == 0 || is_control(text)) {
            fprintf(stream, "\\x%02x", (unsigned char)*text++);
        } else {
            fwrite(text, 1, length, stream);
            text += length;
        }
    }
}
