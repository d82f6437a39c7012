#include "optimizer/base/trap.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#include "optimizer/base/clock.h"

#define POLLS_PER_CLOCK_READING 256

_Noreturn void trap_raise(struct trap *trap, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(trap->error.message, sizeof trap->error.message, format, args);
    va_end(args);
    trap->error.status = status;
    longjmp(trap->jump, 1);
}

void trap_check(struct trap *trap, enum status status)
{
    if (status == STATUS_OK)
        return;
    trap->error.status = status;
    longjmp(trap->jump, 1);
}

void trap_set_time_limit(struct trap *trap, uint64_t time_limit_ms)
{
    trap->time_limit_ms = time_limit_ms;
    trap->deadline_ms = time_limit_ms ? (uint64_t)monotonic_ms() + time_limit_ms : 0;
}

static enum status find_stop(const struct trap *trap, bool reads_clock, struct error *err)
{
    if (trap->deadline_ms && reads_clock && (uint64_t)monotonic_ms() > trap->deadline_ms)
        return error_set(err, STATUS_LIMIT, "the job took longer than the limit of %" PRIu64 " s",
                         trap->time_limit_ms / 1000);
    if (trap->cancel && atomic_load_explicit(trap->cancel, memory_order_relaxed))
        return error_set(err, STATUS_CANCELLED, "the job was cancelled");
    return STATUS_OK;
}

void trap_poll(struct trap *trap)
{
    trap_check(trap, find_stop(trap, ++trap->polls % POLLS_PER_CLOCK_READING == 0, &trap->error));
}

enum status trap_status(const struct trap *trap, struct error *err)
{
    return find_stop(trap, true, err);
}
