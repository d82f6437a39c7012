#include "server/files/room.h"

#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "server/base/files.h"

#define ADVICE "; to free room, DELETE stored jobs, or lower retention_s or retention_bytes"

/* It tries, as some file systems count their files and always report that none is left. */
static bool lacks_inodes(const char *folder, const struct statvfs *disk)
{
    if (!disk->f_files || disk->f_favail)
        return false;
    int fd;
    struct error err;
    enum status status = file_open_nameless(folder, &fd, &err);
    if (!status)
        close(fd);
    return status == STATUS_NO_SPACE;
}

uint64_t room_free_bytes(const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || !disk.f_blocks)
        return ROOM_UNKNOWN;
    return lacks_inodes(folder, &disk) ? 0 : (uint64_t)disk.f_bavail * disk.f_frsize;
}

enum status room_advise(enum status status, struct error *err)
{
    if (status == STATUS_NO_SPACE) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, "%s", ADVICE);
    }
    return status;
}
