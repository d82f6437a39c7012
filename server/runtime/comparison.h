/* Has two model files compared, and reaches a verdict however the runtime ends. */
#ifndef SERVER_RUNTIME_COMPARISON_H
#define SERVER_RUNTIME_COMPARISON_H

#include "server/report/verdict.h"
#include "server/runtime/verifier.h"

struct placed_model {
    struct path path;
    bool has_half;
};

struct comparison {
    struct verifier *verifier;
    struct watch watch;
    struct workspace workspace;
    struct placed_model original, result;
    bool has_inputs;
    bool is_exact;
    struct options options; /* Its target, assumptions, tolerance and timing count. */
};

/* `inputs_fd` is the caller's .npz, or -1. On success, comparison_end must follow. */
MUST_CHECK enum status comparison_begin(struct comparison *comparison, int inputs_fd,
                                        struct error *err);
void comparison_end(struct comparison *comparison);

double comparison_tolerance(const struct comparison *comparison);

/* `verification` is a new reference to what a report shows under that name. */
MUST_CHECK enum status comparison_run(const struct comparison *comparison, json_t **verification,
                                      struct error *err);

/* The same for a verdict that the runtime did not give. NULL when out of memory. */
json_t *comparison_without_answer(const struct comparison *comparison, enum verdict verdict,
                                  const char *format, ...) PRINTF_LIKE(3);

#endif
