#include "server/net/reason.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A server may cut what it quotes, so this much of a secret's start is hidden as well. */
#define TELLING_BYTES 16

static size_t secret_length_at(const char *text, const char *const *secrets, size_t secret_count)
{
    size_t longest = 0;
    for (size_t i = 0; i < secret_count; i++) {
        const char *secret = secrets[i] ? secrets[i] : "";
        size_t length = 0;
        while (secret[length] && secret[length] == text[length])
            length++;
        if ((!secret[length] || length >= TELLING_BYTES) && length > longest)
            longest = length;
    }
    return longest;
}

static void append(struct error *err, const char *text)
{
    size_t length = strlen(err->message);
    snprintf(err->message + length, sizeof err->message - length, "%s", text);
}

static void quote(struct error *err, const char *text, const char *const *secrets,
                  size_t secret_count)
{
    while (*text && strlen(err->message) + 1 < sizeof err->message) {
        size_t hidden = secret_length_at(text, secrets, secret_count);
        char shown[] = {*text, '\0'};
        if (iscntrl((unsigned char)*text))
            shown[0] = ' ';
        append(err, hidden ? "(hidden)" : shown);
        text += hidden ? hidden : 1;
    }
}

void reason_add(struct error *err, const char *code, const char *message,
                const char *const *secrets, size_t secret_count)
{
    if (*code) {
        append(err, " (");
        quote(err, code, secrets, secret_count);
        append(err, ")");
    }
    if (*message) {
        append(err, ": ");
        quote(err, message, secrets, secret_count);
    }
}
