/* MLflow's own words for why it has refused a request. */
#ifndef SERVER_SOURCES_MLFLOW_REFUSAL_H
#define SERVER_SOURCES_MLFLOW_REFUSAL_H

#include "server/net/client.h"

/* Adds them to the request's error. `json` is the parsed body; it and `authorization` may be NULL.
 */
void mlflow_quote_refusal(const struct config *config, const char *authorization,
                          const struct net_response *response, const json_t *json,
                          struct error *err);

#endif
