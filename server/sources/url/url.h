/* A model that a client names by model_url. */
#ifndef SERVER_SOURCES_URL_URL_H
#define SERVER_SOURCES_URL_URL_H

#include "server/job/job.h"

/* The `origin` of such a job's record. NULL when out of memory. */
json_t *url_origin_create(const json_t *model_url);

/* Gives the job its model and data while a client waits, and stops if that hangs up. */
MUST_CHECK enum status url_fetch_now(const struct config *config, struct job *job,
                                     struct error *err);

#endif
