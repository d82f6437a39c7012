#include "server/config/data_dir.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/base/files.h"

enum status data_dir_create(const char *folder, struct error *err)
{
    char *path = strdup(folder);
    if (!path)
        return error_no_memory(err);
    enum status status = STATUS_OK;
    for (size_t end = 1; folder[end - 1] && !status; end++) {
        if (folder[end] != '/' && folder[end] != '\0')
            continue;
        path[end] = '\0';
        if (mkdir(path, 0700) != 0 && errno != EEXIST)
            status = file_error(err, "create", path);
        path[end] = folder[end];
    }
    free(path);
    return status;
}
