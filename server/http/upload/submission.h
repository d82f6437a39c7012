/* The steps that routes which take a model share: receive it, and wait for its job. */
#ifndef SERVER_HTTP_UPLOAD_SUBMISSION_H
#define SERVER_HTTP_UPLOAD_SUBMISSION_H

#include "server/http/route.h"

/* These own the exchange's state, and a failure in any of them sets its problem. */
void submission_begin(struct exchange *exchange, enum job_kind kind);
void submission_receive(struct exchange *exchange, const char *bytes, size_t size);

/* The job as it was sent, ready to run. NULL if the request is at fault. */
struct job *submission_finish(struct exchange *exchange);

/* Finishes the submission and waits until the job is accepted. NULL if it failed. */
const struct job *submission_run(struct exchange *exchange, bool wants_bytes);

void submission_end(void *state);

#endif
