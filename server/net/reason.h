/* A server's own words for a failure. */
#ifndef SERVER_NET_REASON_H
#define SERVER_NET_REASON_H

#include <stddef.h>

#include "optimizer/base/status.h"

/*
 * Appends " (CODE)" and ": MESSAGE", each unless it is empty, on one line. A server may quote what
 * it was sent, so the secrets are hidden. Any of them may be NULL.
 */
void reason_add(struct error *err, const char *code, const char *message,
                const char *const *secrets, size_t secret_count);

#endif
