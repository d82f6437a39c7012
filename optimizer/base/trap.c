#include "optimizer/base/trap.h"

#include <stdarg.h>
#include <stdio.h>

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

void trap_poll(struct trap *trap)
{
    if (trap->cancel && atomic_load_explicit(trap->cancel, memory_order_relaxed))
        trap_raise(trap, STATUS_CANCELLED, "the job was cancelled");
}
