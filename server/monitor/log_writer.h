/* Takes the log's lines to standard error on a thread of its own, so that nobody waits for it. */
#ifndef SERVER_MONITOR_LOG_WRITER_H
#define SERVER_MONITOR_LOG_WRITER_H

#include <stddef.h>
#include <stdint.h>

#include "optimizer/base/status.h"

/* `tell_gap` is called where lines are missing, once there is room again. It may add one. */
MUST_CHECK enum status log_writer_start(void (*tell_gap)(uint64_t lines), struct error *err);

/* `line` ends with its only newline. It is dropped and counted if too many others wait. */
void log_writer_add(const char *line, size_t size);

/* Waits for what is left to be written, but only for a second. */
void log_writer_stop(void);

#endif
