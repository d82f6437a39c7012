/* The part that this process plays among replicas. */
#ifndef SERVER_CONFIG_ROLE_H
#define SERVER_CONFIG_ROLE_H

#include "optimizer/base/status.h"
#include "server/config/config.h"

/* Fails unless role, database_url and store_url make sense together. */
MUST_CHECK enum status role_check(const struct config *config, struct error *err);

bool role_runs_jobs(const struct config *config);
bool role_takes_work(const struct config *config);

#endif
