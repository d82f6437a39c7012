/* Objects at s3_endpoint. Failures are those of net_call. */
#ifndef SERVER_NET_S3_S3_H
#define SERVER_NET_S3_S3_H

#include "server/net/client.h"

struct s3_object {
    const struct config *config;
    const atomic_bool *cancel; /* Optional. */
    const char *bucket, *key;
    const char *version; /* Optional, for reading. */
};

/* As net_download. If there is no such object it succeeds, and `fd` is -1. */
MUST_CHECK enum status s3_download(const struct s3_object *object, uint64_t *budget_bytes, int *fd,
                                   struct error *err);

/* Reads exactly `size` bytes from `offset` on. */
MUST_CHECK enum status s3_read(const struct s3_object *object, uint64_t offset, void *buffer,
                               size_t size, struct error *err);

/* All of the file, in parts if it is larger than s3_part_bytes. */
MUST_CHECK enum status s3_upload(const struct s3_object *object, int fd, struct error *err);

/* An object that is not there is no failure. */
MUST_CHECK enum status s3_delete(const struct s3_object *object, struct error *err);

typedef enum status (*s3_entry_fn)(void *context, const char *key, uint64_t size_bytes,
                                   int64_t modified_ms, struct error *err);

/* Every object whose key starts with that of `prefix`. */
MUST_CHECK enum status s3_list(const struct s3_object *prefix, s3_entry_fn visit, void *context,
                               struct error *err);

#endif
