/* Calls the S3 client for s3/test_client.py: s3_tool ENDPOINT KEY SECRET VERB BUCKET KEY [N N]. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/net/s3/s3.h"

static enum status print_entry(void *context, const char *key, uint64_t size_bytes,
                               int64_t modified_ms, struct error *err)
{
    (void)context;
    (void)err;
    printf("%" PRIu64 " %" PRId64 " %s\n", size_bytes, modified_ms, key);
    return STATUS_OK;
}

static enum status get(const struct s3_object *object, struct error *err)
{
    uint64_t budget_bytes = UINT64_MAX;
    int fd;
    if (s3_download(object, &budget_bytes, &fd, err))
        return err->status;
    if (fd < 0)
        puts("absent");
    return fd < 0 || file_copy(fd, STDOUT_FILENO) ? STATUS_OK : error_from_errno(err, "print");
}

static enum status read_part(const struct s3_object *object, char **numbers, struct error *err)
{
    size_t size = strtoull(numbers[1], NULL, 10);
    char *buffer = malloc(size);
    enum status status = s3_read(object, strtoull(numbers[0], NULL, 10), buffer, size, err);
    if (!status)
        status = file_write(STDOUT_FILENO, "the output", buffer, size, err);
    free(buffer);
    return status;
}

static enum status run(const char *verb, const struct s3_object *object, char **rest,
                       struct error *err)
{
    if (strcmp(verb, "put") == 0)
        return s3_upload(object, STDIN_FILENO, err);
    if (strcmp(verb, "get") == 0)
        return get(object, err);
    if (strcmp(verb, "read") == 0)
        return read_part(object, rest, err);
    if (strcmp(verb, "list") == 0)
        return s3_list(object, print_entry, NULL, err);
    return s3_delete(object, err);
}

int main(int count, char **args)
{
    if (count < 7)
        return 2;
    struct config config;
    config_init(&config);
    config.data_dir = temporary_folder();
    config.s3_endpoint = args[1];
    config.s3_access_key = args[2];
    config.s3_secret_key = args[3];
    config.s3_part_bytes = 5 << 20;
    struct s3_object object = {.config = &config, .bucket = args[5], .key = args[6]};
    struct error err;
    if (!net_init(&config, &err) && !run(args[4], &object, args + 7, &err))
        return 0;
    fprintf(stderr, "%s: %s\n", status_code(err.status), err.message);
    return 1;
}
