/* Bytes as lower-case hexadecimal text. */
#ifndef SERVER_BASE_HEX_H
#define SERVER_BASE_HEX_H

#include <stdio.h>
#include <sys/random.h>

#include "optimizer/base/status.h"

/* `text` gets two characters for each byte, and a NUL. */
static inline void hex_spell(const unsigned char *bytes, size_t count, char *text)
{
    *text = '\0';
    for (size_t i = 0; i < count; i++)
        snprintf(text + 2 * i, sizeof "ff", "%02x", bytes[i]);
}

/* Of at most 32 bytes. */
MUST_CHECK static inline enum status hex_random(size_t count, char *text, struct error *err)
{
    unsigned char bytes[32];
    if (getentropy(bytes, count) != 0)
        return error_from_errno(err, "make an id");
    hex_spell(bytes, count, text);
    return STATUS_OK;
}

#endif
