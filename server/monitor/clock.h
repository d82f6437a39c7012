/* Time for deadlines and durations. */
#ifndef SERVER_MONITOR_CLOCK_H
#define SERVER_MONITOR_CLOCK_H

#include <time.h>

static inline double monotonic_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#endif
