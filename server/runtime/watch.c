#include "server/runtime/watch.h"

#include <poll.h>

#define PAUSE_MS 10

static bool is_signalled(const sigset_t *signals)
{
    sigset_t pending;
    if (!signals || sigpending(&pending) != 0)
        return false;
    for (int number = 1; number < SIGRTMIN; number++) {
        if (sigismember(signals, number) == 1 && sigismember(&pending, number) == 1)
            return true;
    }
    return false;
}

enum status watch_pause(const struct watch *watch, int fd, struct error *err)
{
    struct pollfd watched[] = {
        {.fd = watch->client_socket, .events = POLLRDHUP},
        {.fd = fd, .events = POLLIN},
    };
    poll(watched, COUNT_OF(watched), PAUSE_MS);
    if (!watched[0].revents && !is_signalled(watch->signals) &&
        !(watch->cancel && atomic_load(watch->cancel)))
        return STATUS_OK;
    if (watch->cancel)
        atomic_store(watch->cancel, true);
    return error_set(err, STATUS_CANCELLED, "the job was cancelled");
}
