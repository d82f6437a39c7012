/* The verifier of a command that runs by itself, set up from the same sources as the service's. */
#ifndef SERVER_CLI_LOCAL_VERIFIER_H
#define SERVER_CLI_LOCAL_VERIFIER_H

#include "server/config/settings.h"
#include "server/runtime/verifier.h"

struct local_verifier {
    struct settings settings;
    const char *python; /* Of the flag. */
    bool is_started;
    struct verifier verifier;
    sigset_t signals;
};

/* Removes --config and --verify-python from `args`. Call local_verifier_fini even if it fails. */
MUST_CHECK enum status local_verifier_init(struct local_verifier *local, char **args,
                                           struct error *err);

/* Fails unless the interpreter works. */
MUST_CHECK enum status local_verifier_start(struct local_verifier *local, struct error *err);

void local_verifier_fini(struct local_verifier *local);

#endif
