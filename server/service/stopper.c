#include "server/service/stopper.h"

#include <stdlib.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/threads.h"
#include "server/monitor/log.h"

#define PAUSE_NS 20000000

/* From the end of the drain. With the log's last second it fits the 30 s of Kubernetes. */
#define STOP_TIMEOUT_S 4

void stopper_block_signals(struct stopper *stopper)
{
    *stopper = (struct stopper){.service = NULL};
    sigemptyset(&stopper->signals);
    sigaddset(&stopper->signals, SIGINT);
    sigaddset(&stopper->signals, SIGTERM);
    /* nohup has it ignored, but a blocked signal would arrive all the same. */
    struct sigaction inherited;
    if (sigaction(SIGHUP, NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaddset(&stopper->signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &stopper->signals, NULL);
}

void stopper_unblock_signals(const struct stopper *stopper)
{
    pthread_sigmask(SIG_UNBLOCK, &stopper->signals, NULL);
}

/* Waits for a moment. SIGHUP does not count, as a terminal that closes sends it twice. */
static bool is_urged(const struct stopper *stopper)
{
    int number = sigtimedwait(&stopper->signals, NULL, &(struct timespec){.tv_nsec = PAUSE_NS});
    return number == SIGINT || number == SIGTERM;
}

/* False if work was still under way at its end. */
static bool drain(const struct stopper *stopper, struct service *service)
{
    double deadline_s = monotonic_s() + (double)service->resources.config->drain_timeout_s;
    service_close(service);
    log_event(LOG_LEVEL_INFO, "draining", NULL);
    while (service_is_busy(service)) {
        if (monotonic_s() >= deadline_s || is_urged(stopper))
            return false;
    }
    return true;
}

static void log_stopped(bool is_drained)
{
    log_event(LOG_LEVEL_INFO, "stopped", json_pack("{sb}", "drained", is_drained));
}

/* The store is made to survive a kill, and a child process does not outlive its parent. */
static _Noreturn void force_exit(bool is_drained)
{
    log_event(LOG_LEVEL_ERROR, "stop_forced", NULL);
    log_stopped(is_drained);
    log_stop();
    _exit(EXIT_SUCCESS);
}

static void *await_signals(void *context)
{
    struct stopper *stopper = context;
    int number;
    sigwait(&stopper->signals, &number);
    struct service *service = atomic_load(&stopper->service);
    stopper->is_drained = service && drain(stopper, service);
    sem_post(&stopper->drain_ended);
    double deadline_s = monotonic_s() + STOP_TIMEOUT_S;
    while (!atomic_load(&stopper->is_dismissed)) {
        if (monotonic_s() >= deadline_s)
            force_exit(stopper->is_drained);
        is_urged(stopper);
    }
    return NULL;
}

enum status stopper_start(struct stopper *stopper, struct error *err)
{
    sem_init(&stopper->drain_ended, 0, 0);
    return thread_start(&stopper->thread, await_signals, stopper, err);
}

void stopper_dismiss(struct stopper *stopper)
{
    atomic_store(&stopper->is_dismissed, true);
    pthread_kill(stopper->thread, SIGINT); /* It is blocked, and so only ends the thread's wait. */
    pthread_join(stopper->thread, NULL);
    sem_destroy(&stopper->drain_ended);
}

void stopper_see_out(struct stopper *stopper)
{
    while (sem_wait(&stopper->drain_ended) != 0)
        continue;
    service_stop(atomic_load(&stopper->service));
    stopper_dismiss(stopper);
    log_stopped(stopper->is_drained);
}
