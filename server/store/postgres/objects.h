/*
 * The files of shared jobs, in one folder of a bucket: ID.input.N and ID.result.ATTEMPT. No key is
 * written by two attempts, so a worker that has lost its job cannot overwrite another's result.
 */
#ifndef SERVER_STORE_POSTGRES_OBJECTS_H
#define SERVER_STORE_POSTGRES_OBJECTS_H

#include "server/net/s3/s3.h"
#include "server/store/record.h"

#define OBJECTS_PREFIX_MAX 512

struct objects {
    const struct config *config;
    char bucket[256];
    char folder[OBJECTS_PREFIX_MAX + 64]; /* Empty, or it ends in a slash. */
};

struct object {
    const char *id;
    bool is_result;
    int64_t number; /* An input's index, or the attempt that made a result. */
};

/* From store_url. */
MUST_CHECK enum status objects_init(struct objects *objects, const struct config *config,
                                    struct error *err);

/* Moves into a folder of that name, and checks that it can be listed. */
MUST_CHECK enum status objects_enter(struct objects *objects, const char *name, struct error *err);

MUST_CHECK enum status objects_put(const struct objects *objects, struct object object, int fd,
                                   struct error *err);
MUST_CHECK enum status objects_get(const struct objects *objects, struct object object, int *fd,
                                   struct error *err);
MUST_CHECK enum status objects_read(const struct objects *objects, struct object object,
                                    uint64_t offset, void *buffer, size_t size, struct error *err);

/* Writes an empty object and removes it. */
MUST_CHECK enum status objects_try(const struct objects *objects, const atomic_bool *cancel,
                                   struct error *err);

/* False if it fails, which leaves the object to a sweep. */
bool objects_drop(const struct objects *objects, struct object object);

typedef enum status (*object_fn)(void *context, struct object object, int64_t modified_ms,
                                 struct error *err);

/* Skips keys that are not of our making. */
MUST_CHECK enum status objects_list(const struct objects *objects, const atomic_bool *cancel,
                                    object_fn visit, void *context, struct error *err);

#endif
