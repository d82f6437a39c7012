/*
 * Closes connections that hold their place with a byte now and then, which libmicrohttpd's idle
 * timeout lets stay for ever, and idle ones whose place a new one needs.
 */
#ifndef SERVER_SERVICE_WATCHDOG_H
#define SERVER_SERVICE_WATCHDOG_H

#include <microhttpd.h>

#include "optimizer/base/status.h"
#include "server/config/config.h"

enum phase {
    PHASE_HEADERS,    /* A request is awaited. */
    PHASE_RECEIVING,  /* More of the body is awaited. Chunk headers and trailers are not of it. */
    PHASE_DISCARDING, /* The same, of a body that nobody needs. */
    PHASE_SERVING,    /* The exchange is in charge: it paces the body, and runs the job. */
    PHASE_SENDING,    /* The client must take the answer at the least rate. */
    PHASE_LINGERING,  /* It was refused in mid-body, and gets a moment to notice. */
};

struct watchdog;

MUST_CHECK enum status watchdog_create(const struct config *config, struct watchdog **watchdog,
                                       struct error *err);

/* libmicrohttpd's callback for connections. `context` is the watchdog. */
void watchdog_notify(void *context, struct MHD_Connection *connection, void **slot,
                     enum MHD_ConnectionNotificationCode code);

void watchdog_set_phase(struct MHD_Connection *connection, enum phase phase);

/* Whether the connection may stay open after its answer. Only so many may. */
bool watchdog_lets_stay(struct MHD_Connection *connection);

/* Every connection must have closed. */
void watchdog_destroy(struct watchdog *watchdog);

#endif
