#include "server/config/role.h"

#include <string.h>

bool role_runs_jobs(const struct config *config)
{
    return strcmp(config->role, "api") != 0;
}

bool role_takes_work(const struct config *config)
{
    return strcmp(config->role, "worker") != 0;
}

enum status role_check(const struct config *config, struct error *err)
{
    bool is_partial = !role_runs_jobs(config) || !role_takes_work(config);
    if (!is_partial && strcmp(config->role, "all") != 0)
        return error_set(err, STATUS_INVALID_OPTION, "role must be all, api or worker, not %.100s",
                         config->role);
    if (!config->database_url != !config->store_url)
        return error_set(err, STATUS_INVALID_OPTION,
                         "set both database_url and store_url, or neither");
    if (is_partial && !config->database_url)
        return error_set(err, STATUS_INVALID_OPTION,
                         "the role %s needs other replicas, and so database_url and store_url",
                         config->role);
    return STATUS_OK;
}
