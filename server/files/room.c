#include "server/files/room.h"

#include <stdio.h>
#include <string.h>
#include <sys/statvfs.h>

#define ADVICE "; to free room, DELETE stored jobs, or lower retention_s or retention_bytes"

uint64_t room_free_bytes(const char *folder)
{
    struct statvfs disk;
    if (statvfs(folder, &disk) != 0 || !disk.f_blocks)
        return ROOM_UNKNOWN;
    return (uint64_t)disk.f_bavail * disk.f_frsize;
}

enum status room_advise(enum status status, struct error *err)
{
    if (status == STATUS_NO_SPACE) {
        size_t used = strlen(err->message);
        snprintf(err->message + used, sizeof err->message - used, "%s", ADVICE);
    }
    return status;
}
