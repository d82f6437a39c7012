/* The reasons to give up a verification, which every wait looks for. */
#ifndef SERVER_RUNTIME_WATCH_H
#define SERVER_RUNTIME_WATCH_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "optimizer/base/status.h"

struct watch {
    atomic_bool *cancel;     /* Optional. The other reasons set it too. */
    int client_socket;       /* Its peer's hang-up is a reason. -1 for none. */
    const sigset_t *signals; /* Optional. Blocked ones, whose arrival is a reason. */
};

/* Waits for a moment, or until `fd` (which may be -1) is readable. Fails with STATUS_CANCELLED. */
MUST_CHECK enum status watch_pause(const struct watch *watch, int fd, struct error *err);

#endif
