#include "server/files/spool.h"

#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/files/room.h"

#define NAME "the upload to disk"

void spool_init(struct spool *spool)
{
    spool->fd = -1;
    spool->buffered = 0;
}

enum status spool_open(struct spool *spool, const char *folder, struct error *err)
{
    return room_advise(file_open_nameless(folder, &spool->fd, err), err);
}

static enum status flush(struct spool *spool, struct error *err)
{
    size_t size = spool->buffered;
    spool->buffered = 0;
    return room_advise(file_write(spool->fd, NAME, spool->buffer, size, err), err);
}

/* Small pieces are gathered, because a chunked body can come a few bytes at a time. */
enum status spool_write(struct spool *spool, const char *bytes, size_t size, struct error *err)
{
    if (size > sizeof spool->buffer - spool->buffered && flush(spool, err))
        return err->status;
    if (size > sizeof spool->buffer)
        return room_advise(file_write(spool->fd, NAME, bytes, size, err), err);
    memcpy(spool->buffer + spool->buffered, bytes, size);
    spool->buffered += size;
    return STATUS_OK;
}

enum status spool_take(struct spool *spool, int *fd, struct error *err)
{
    if (flush(spool, err))
        return err->status;
    *fd = spool->fd;
    spool->fd = -1;
    return STATUS_OK;
}

void spool_fini(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
}
