#include "server/sources/chores.h"

static void run_round(void *context)
{
    struct running_chore *running = context;
    running->ticker.pause_ms =
        running->chore->run(running->config, running->store, &running->ticker.is_stopping);
}

enum status chores_start(struct chores *chores, const struct config *config, struct store *store,
                         struct error *err)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++) {
        const struct chore *chore = source_at(i)->chore;
        if (!chore || !chore->is_on(config))
            continue;
        struct running_chore *running = &chores->of[i];
        *running = (struct running_chore){.chore = chore, .config = config, .store = store};
        if (ticker_start(&running->ticker, 0, run_round, running, err))
            return err->status;
    }
    return STATUS_OK;
}

void chores_stop(struct chores *chores)
{
    for (size_t i = 0; i < SOURCE_COUNT; i++)
        ticker_stop(&chores->of[i].ticker);
}
