/* The first job of a push: it stores a job for each model in the commit that needs one. */
#ifndef SERVER_SOURCES_HUGGINGFACE_COMMIT_H
#define SERVER_SOURCES_HUGGINGFACE_COMMIT_H

#include "server/sources/origin.h"

MUST_CHECK enum status commit_enqueue_models(struct origin_run *run, struct error *err);

/* Whether a change to this file counts as one to the models in its folder and above. */
bool commit_may_hold_weights(const char *path);

#endif
