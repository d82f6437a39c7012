/* Ends every timed wait early, or a sweep would spend a second on each retry of the service. */
#include "server/base/threads.h"

#define WAIT_MS 10

int __real_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *deadline);

int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *deadline)
{
    (void)clock, (void)deadline;
    struct timespec soon = deadline_after_ms(WAIT_MS);
    return __real_pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &soon);
}
