#include "server/config/config.h"

#include "server/base/system.h"
#include "server/config/keys.h"

unsigned usable_cores(void)
{
    return processor_count();
}

static unsigned default_workers(void)
{
    unsigned cores = usable_cores();
    return cores < WORKERS_MAX ? cores : WORKERS_MAX;
}

void config_init(struct config *config)
{
    *config = (struct config){0};
    for (size_t i = 0; i < key_count(); i++) {
        const struct key *key = key_at(i);
        if (key_is_number(key))
            *(uint64_t *)key_member(key, config) = key->default_number;
        else if (key->default_text)
            *(const char **)key_member(key, config) = key->default_text;
    }
    config->workers = default_workers();
}
