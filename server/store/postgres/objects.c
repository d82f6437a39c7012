#include "server/store/postgres/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"

#define SCHEME "s3://"

struct key {
    char text[OBJECTS_PREFIX_MAX + 192];
};

static struct s3_object locate(const struct objects *objects, struct object object, struct key *key)
{
    snprintf(key->text, sizeof key->text, "%s%.32s.%s.%lld", objects->folder, object.id,
             object.is_result ? "result" : "input", (long long)object.number);
    return (struct s3_object){
        .config = objects->config, .bucket = objects->bucket, .key = key->text};
}

/* A refusal, as for an expired key, is the operator's to mend and no reason to fail a job. */
static enum status as_outage(enum status status, struct error *err)
{
    if (status != STATUS_UPSTREAM && status != STATUS_OFF_LIMITS)
        return status;
    err->status = STATUS_UNREACHABLE;
    return STATUS_UNREACHABLE;
}

enum status objects_init(struct objects *objects, const struct config *config, struct error *err)
{
    *objects = (struct objects){.config = config};
    const char *url = config->store_url;
    const char *bucket = strncmp(url, SCHEME, strlen(SCHEME)) == 0 ? url + strlen(SCHEME) : "";
    size_t length = strcspn(bucket, "/");
    const char *prefix = bucket + length + strspn(bucket + length, "/");
    if (!length || length >= sizeof objects->bucket || strlen(prefix) > OBJECTS_PREFIX_MAX)
        return error_set(
            err, STATUS_INVALID_OPTION,
            "store_url must look like s3://BUCKET/PREFIX, with a prefix of at most %d bytes",
            OBJECTS_PREFIX_MAX);
    if (!config->s3_endpoint)
        return error_set(err, STATUS_INVALID_OPTION, "store_url needs s3_endpoint");
    memcpy(objects->bucket, bucket, length);
    bool needs_slash = *prefix && prefix[strlen(prefix) - 1] != '/';
    snprintf(objects->folder, sizeof objects->folder, "%s%s", prefix, needs_slash ? "/" : "");
    return STATUS_OK;
}

static enum status ignore_entry(void *context, const char *key, uint64_t size_bytes,
                                int64_t modified_ms, struct error *err)
{
    (void)context, (void)key, (void)size_bytes, (void)modified_ms, (void)err;
    return STATUS_OK;
}

enum status objects_enter(struct objects *objects, const char *name, struct error *err)
{
    size_t length = strlen(objects->folder);
    snprintf(objects->folder + length, sizeof objects->folder - length, "%.32s/", name);
    struct key key;
    struct s3_object nothing = locate(objects, (struct object){.id = "probe"}, &key);
    return s3_list(&nothing, ignore_entry, NULL, err);
}

enum status objects_put(const struct objects *objects, struct object object, int fd,
                        struct error *err)
{
    struct key key;
    struct s3_object place = locate(objects, object, &key);
    return as_outage(s3_upload(&place, fd, err), err);
}

enum status objects_get(const struct objects *objects, struct object object, int *fd,
                        struct error *err)
{
    struct key key;
    struct s3_object place = locate(objects, object, &key);
    /* The replica that took the upload has held it to its limit. */
    uint64_t budget_bytes = INT64_MAX;
    if (as_outage(s3_download(&place, &budget_bytes, fd, err), err))
        return err->status;
    return *fd < 0 ? error_set(err, STATUS_IO, "the bucket has lost %.400s", key.text) : STATUS_OK;
}

enum status objects_read(const struct objects *objects, struct object object, uint64_t offset,
                         void *buffer, size_t size, struct error *err)
{
    struct key key;
    struct s3_object place = locate(objects, object, &key);
    return as_outage(s3_read(&place, offset, buffer, size, err), err);
}

bool objects_drop(const struct objects *objects, struct object object)
{
    struct key key;
    struct s3_object place = locate(objects, object, &key);
    struct error ignored;
    return s3_delete(&place, &ignored) == STATUS_OK;
}

enum status objects_try(const struct objects *objects, const atomic_bool *cancel, struct error *err)
{
    int fd;
    if (file_open_nameless(objects->config->data_dir, &fd, err))
        return err->status;
    struct key key;
    struct s3_object place = locate(objects, (struct object){.id = "probe"}, &key);
    place.cancel = cancel;
    enum status status = as_outage(s3_upload(&place, fd, err), err);
    close(fd);
    struct error ignored;
    /* A bucket that keeps it can still take jobs, and the next trial uses the same key. */
    if (!status && s3_delete(&place, &ignored))
        return STATUS_OK;
    return status;
}

struct listing {
    const struct objects *objects;
    object_fn visit;
    void *context;
};

static enum status visit_entry(void *context, const char *key, uint64_t size_bytes,
                               int64_t modified_ms, struct error *err)
{
    (void)size_bytes;
    const struct listing *listing = context;
    const char *name = key + strnlen(key, strlen(listing->objects->folder));
    if (strspn(name, "0123456789abcdef") != RECORD_ID_LENGTH || name[RECORD_ID_LENGTH] != '.')
        return STATUS_OK;
    char id[RECORD_ID_LENGTH + 1] = "";
    memcpy(id, name, RECORD_ID_LENGTH);
    struct object object = {id, strstr(name, ".result.") != NULL,
                            strtoll(strrchr(name, '.') + 1, NULL, 10)};
    struct key ours;
    if (strcmp(locate(listing->objects, object, &ours).key, key) != 0)
        return STATUS_OK;
    return listing->visit(listing->context, object, modified_ms, err);
}

enum status objects_list(const struct objects *objects, const atomic_bool *cancel, object_fn visit,
                         void *context, struct error *err)
{
    struct s3_object folder = {.config = objects->config,
                               .cancel = cancel,
                               .bucket = objects->bucket,
                               .key = objects->folder};
    return s3_list(&folder, visit_entry, &(struct listing){objects, visit, context}, err);
}
