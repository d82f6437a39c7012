#include "optimizer/base/trap.h"

#include <inttypes.h>
#include <stdarg.h>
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

void trap_poll(struct trap *trap)
{
    if (trap->deadline_ms && ++trap->polls % POLLS_PER_CLOCK_READING == 0 &&
        (uint64_t)monotonic_ms() > trap->deadline_ms)
        trap_raise(trap, STATUS_LIMIT, "the job took longer than the limit of %" PRIu64 " s",
                   trap->time_limit_ms / 1000);
    if (trap->cancel && atomic_load_explicit(trap->cancel, memory_order_relaxed))
        trap_raise(trap, STATUS_CANCELLED, "the job was cancelled");
}
