/* Runs the chore of each source, on a thread of its own. */
#ifndef SERVER_SOURCES_CHORES_H
#define SERVER_SOURCES_CHORES_H

#include "server/base/ticker.h"
#include "server/sources/list.h"

struct chores {
    struct running_chore {
        const struct chore *chore;
        const struct config *config;
        struct store *store;
        struct ticker ticker;
    } of[SOURCE_COUNT];
};

/* `chores` must be zeroed. Call chores_stop after a failure too. */
MUST_CHECK enum status chores_start(struct chores *chores, const struct config *config,
                                    struct store *store, struct error *err);

/* Waits for the rounds that are under way. Takes zeroed chores too. */
void chores_stop(struct chores *chores);

#endif
