/* The service's log: one JSON object a line, on standard error. */
#ifndef SERVER_MONITOR_LOG_H
#define SERVER_MONITOR_LOG_H

#include <jansson.h>

#include "optimizer/base/status.h"

enum log_level { LOG_LEVEL_ERROR, LOG_LEVEL_INFO, LOG_LEVEL_DEBUG };

/* Takes "error", "info" or "debug". Call it before any thread starts. */
void log_set_level(const char *name);

/* Until then, lines only pile up. */
MUST_CHECK enum status log_start(struct error *err);

/* Gives the reader a moment to take the last lines. */
void log_stop(void);

/* Takes the reference to `fields`, an object or NULL. Any thread may call it; it never waits. */
void log_event(enum log_level level, const char *event, json_t *fields);

/* Logs a failure of the store that no client is there to hear of. `id` may be NULL. */
void log_store_trouble(const char *id, const struct error *err);

#endif
