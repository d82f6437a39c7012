/* What S3 requests are signed with: the configured keys, or temporary ones that are kept fresh. */
#ifndef SERVER_NET_S3_CREDENTIALS_H
#define SERVER_NET_S3_CREDENTIALS_H

#include "server/net/client.h"

/* Without an access key, requests go unsigned. */
struct s3_credentials {
    char access_key[512], secret_key[512], token[16384];
};

/* Makes no request. */
MUST_CHECK enum status s3_credentials_check_settings(const struct config *config,
                                                     struct error *err);

/* False if a key is empty, or if any of the three is too long or has a line break. */
bool s3_credentials_fill(struct s3_credentials *credentials, const char *access_key,
                         const char *secret_key, const char *token);

/* May wait for a renewal. Whatever keeps that from succeeding is STATUS_UNREACHABLE. */
MUST_CHECK enum status s3_credentials_get(const struct config *config, const atomic_bool *cancel,
                                          struct s3_credentials *credentials, struct error *err);

/* For those that S3 has refused before their time. False if no others can be had. */
bool s3_credentials_drop(const struct config *config, const struct s3_credentials *refused);

#endif
