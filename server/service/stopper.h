/*
 * The thread that hears signals. It drains the service, and ends the process if the stop then takes
 * too long. It waits for nothing else, so no server, disk or reader can keep the process alive.
 */
#ifndef SERVER_SERVICE_STOPPER_H
#define SERVER_SERVICE_STOPPER_H

#include <semaphore.h>
#include <signal.h>

#include "server/service/service.h"

struct stopper {
    sigset_t signals;
    pthread_t thread;
    struct service *_Atomic service; /* The caller sets it once the service has started. */
    sem_t drain_ended;
    bool is_drained;
    atomic_bool is_dismissed;
};

/* Call it before any thread starts, as they must inherit that these signals are blocked. */
void stopper_block_signals(struct stopper *stopper);
void stopper_unblock_signals(const struct stopper *stopper);

MUST_CHECK enum status stopper_start(struct stopper *stopper, struct error *err);

/* Waits for a signal and the drain after it, then stops the service and dismisses the thread. */
void stopper_see_out(struct stopper *stopper);

/* For a service that did not start. */
void stopper_dismiss(struct stopper *stopper);

#endif
