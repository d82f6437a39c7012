/*
 * The way out of a failed job.
 *
 * The core owns nothing but arena memory, so a failure at any depth jumps straight back to
 * optimize(), which frees the arenas. Code between the two must never hold another resource.
 */
#ifndef OPTIMIZER_BASE_TRAP_H
#define OPTIMIZER_BASE_TRAP_H

#include <setjmp.h>
#include <stdatomic.h>
#include <stdint.h>

#include "optimizer/base/status.h"

struct trap {
    jmp_buf jump;
    struct error error;
    const atomic_bool *cancel;
    uint64_t time_limit_ms, deadline_ms; /* 0 if there is none. */
    unsigned polls;
};

/* From now on. */
void trap_set_time_limit(struct trap *trap, uint64_t time_limit_ms);

_Noreturn void trap_raise(struct trap *trap, enum status status, const char *format, ...)
    PRINTF_LIKE(3);

/* Raises unless `status` is STATUS_OK. For calls that were handed &trap->error. */
void trap_check(struct trap *trap, enum status status);

/* Raises if the job was cancelled or is out of time. Every loop whose length a client chooses calls
 * this. */
void trap_poll(struct trap *trap);

/* The same for long steps on any thread: it reads the clock each time, and does not raise. */
MUST_CHECK enum status trap_status(const struct trap *trap, struct error *err);

#endif
