#include "server/cli/crew.h"

#include <pthread.h>

#include "server/config/config.h"

struct shared {
    shared_work_fn work;
    void *state;
};

static void *help(void *context)
{
    static const atomic_bool never;
    const struct shared *shared = context;
    shared->work(shared->state, &never);
    return NULL;
}

/* A thread that cannot be started leaves its share to the others. */
static void share(struct crew *crew, shared_work_fn work, void *state)
{
    (void)crew;
    struct shared shared = {work, state};
    pthread_t helpers[HELPERS_MAX];
    unsigned count = 0;
    for (unsigned cores = usable_cores(); count + 1 < cores && count < HELPERS_MAX; count++) {
        if (pthread_create(&helpers[count], NULL, help, &shared) != 0)
            break;
    }
    work(state, NULL);
    while (count)
        pthread_join(helpers[--count], NULL);
}

struct crew *crew_of_all_cores(void)
{
    static struct crew crew = {share};
    return &crew;
}
