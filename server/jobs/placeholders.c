#include "server/hooks/callbacks.h"

#define WEAK __attribute__((weak))
WEAK enum status callbacks_create(const struct config *config, struct store *store,
                                  struct callbacks **callbacks, struct error *err)
{
    (void)config, (void)store, (void)callbacks, (void)err;
    return STATUS_OK;
}
WEAK void callbacks_destroy(struct callbacks *callbacks)
{
    (void)callbacks;
}
