/* A thread that removes the ended jobs that are too old, or that take too much space. */
#ifndef SERVER_QUEUE_RETENTION_H
#define SERVER_QUEUE_RETENTION_H

#include "server/config/config.h"
#include "server/store/store.h"

struct retention;

MUST_CHECK enum status retention_create(const struct config *config, struct store *store,
                                        struct retention **retention, struct error *err);
void retention_destroy(struct retention *retention);

#endif
