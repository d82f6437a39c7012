/* Asks s3_credentials_url, an STS or a container's agent, for temporary credentials. */
#ifndef SERVER_NET_S3_ISSUER_H
#define SERVER_NET_S3_ISSUER_H

#include "server/net/s3/credentials.h"

MUST_CHECK enum status issuer_check_settings(const struct config *config, struct error *err);

/* `request` has the configuration, and says how long to persist. */
MUST_CHECK enum status issuer_ask(struct net_request request, struct s3_credentials *credentials,
                                  int64_t *expires_ms, struct error *err);

#endif
