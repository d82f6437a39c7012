#include "server/http/routes/stored_file.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "server/http/routes/jobs.h"

#define BLOCK_SIZE_BYTES ((size_t)1 << 20)

struct stored_file {
    const struct exchange *exchange; /* It lasts for as long as the file is read. */
    int fd;
    uint64_t start, end;
};

/* Given the descriptor, libmicrohttpd would try for ever to send from a file that has shrunk. */
static ssize_t read_block(void *context, uint64_t offset, char *block, size_t capacity)
{
    const struct stored_file *file = context;
    uint64_t at = file->start + offset;
    ssize_t size = pread(file->fd, block, smaller(file->end - at, capacity), (off_t)at);
    struct error err;
    if (size < 0)
        error_from_errno(&err, "read the stored result");
    exchange_restart_timeout(file->exchange);
    if (size > 0)
        return size;
    exchange_log(file->exchange, size ? err.message : "the stored result shrank while it was sent");
    return MHD_CONTENT_READER_END_WITH_ERROR;
}

static void stored_file_destroy(void *context)
{
    struct stored_file *file = context;
    close(file->fd);
    free(file);
}

static enum status check_size(int fd, const struct record *record, struct error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return error_from_errno(err, "measure the stored result");
    if (info.st_size == record->result_bytes)
        return STATUS_OK;
    return error_set(err, STATUS_IO,
                     "the stored result is damaged: it has %lld bytes instead of %lld; submit the "
                     "model again",
                     (long long)info.st_size, (long long)record->result_bytes);
}

struct MHD_Response *stored_file_response(struct exchange *exchange, struct store *store,
                                          const struct record *record, uint64_t start, uint64_t end)
{
    int fd;
    struct error err;
    if (store->ops->open_result(store, record->id, &fd, &err))
        return jobs_fail(exchange, &err);
    if (fd < 0) {
        jobs_refuse_part(exchange, record, "model");
        return NULL;
    }
    if (check_size(fd, record, &err)) {
        close(fd);
        return jobs_fail(exchange, &err);
    }
    struct stored_file *file = malloc(sizeof *file);
    if (!file) {
        close(fd);
        return NULL;
    }
    *file = (struct stored_file){exchange, fd, start, end};
    struct MHD_Response *response = MHD_create_response_from_callback(
        end - start, smaller(end - start, BLOCK_SIZE_BYTES), read_block, file, stored_file_destroy);
    if (!response)
        stored_file_destroy(file);
    return response;
}
