/* Has the verifier's program run a model on samples, and answer its probes in a file. */
#ifndef SERVER_RUNTIME_SAMPLER_H
#define SERVER_RUNTIME_SAMPLER_H

#include "server/runtime/verifier.h"

struct sampling {
    struct verifier *verifier;
    struct watch watch;
    int model_fd; /* The original. */
    struct data_files *data;
    const struct result *probing; /* Its report has the options and the probes. */
    int samples_fd;               /* -1 to have them generated. */
    double search_deadline_s;     /* If not 0, the limits of a search hold, and it takes no turn. */
    void (*progress)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* Waits for a turn, and then for the process. The caller closes `statistics_fd`. */
MUST_CHECK enum status sampler_run(const struct sampling *sampling, int *statistics_fd,
                                   struct error *err);

#endif
