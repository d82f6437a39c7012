#include "server/base/address.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "server/base/number.h"

enum status address_parse(const char *text, struct address *address, struct error *err)
{
    const char *colon = strrchr(text, ':');
    unsigned port;
    if (!colon || colon == text || !number_parse(colon + 1, 0, UINT16_MAX, &port))
        return error_set(err, STATUS_INVALID_OPTION,
                         "cannot listen on \"%.200s\": write HOST:PORT, such as 127.0.0.1:8080",
                         text);
    int brackets = text[0] == '[' && colon[-1] == ']';
    snprintf(address->host, sizeof address->host, "%.*s", (int)(colon - text) - 2 * brackets,
             text + brackets);
    snprintf(address->port, sizeof address->port, "%u", port);
    return STATUS_OK;
}
