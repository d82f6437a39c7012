/* The certificate and the key that the service presents. */
#ifndef SERVER_ACCESS_TLS_H
#define SERVER_ACCESS_TLS_H

#include "optimizer/base/status.h"
#include "server/config/config.h"

#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

/* In PEM form. Both are NULL for plain HTTP. */
struct tls {
    char *certificate, *key;
};

/* After a failure too, call tls_fini. */
MUST_CHECK enum status tls_init(struct tls *tls, const struct config *config, struct error *err);

void tls_fini(struct tls *tls);

#endif
