/* Requests to huggingface_url, about the repository in a job's origin. */
#ifndef SERVER_SOURCES_HUGGINGFACE_HUB_H
#define SERVER_SOURCES_HUGGINGFACE_HUB_H

#include "server/sources/origin.h"

/*
 * Every file of the commit that has a plain path, as {PATH: {"size", "oid", "sha256"}}; only a file
 * in LFS has the last. `tree` is NULL after a failure.
 */
MUST_CHECK enum status hub_list(const struct origin_run *run, const char *commit, json_t **tree,
                                struct error *err);

/* Fetches a file of the origin's commit, and checks it against its entry. `fd` is -1 on failure. */
MUST_CHECK enum status hub_download(struct origin_run *run, const char *path, const json_t *entry,
                                    int *fd, struct error *err);

#endif
