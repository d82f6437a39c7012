/* Tells each job's callback_url of its end, until that has been heard. */
#ifndef SERVER_QUEUE_CALLBACKS_H
#define SERVER_QUEUE_CALLBACKS_H

#include "server/config/config.h"
#include "server/store/store.h"

struct callbacks;

/* `callbacks` stays NULL without a callback_secret. */
MUST_CHECK enum status callbacks_create(const struct config *config, struct store *store,
                                        struct callbacks **callbacks, struct error *err);
void callbacks_destroy(struct callbacks *callbacks);

/* For a job that had to make room before its callback was heard. */
void callbacks_log_evicted(const struct record *record);

#endif
