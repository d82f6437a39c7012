/* Fetches the file that a rule names as its jobs' samples. */
#include <string.h>
#include <unistd.h>

#include "server/sources/origin.h"

#define ZIP_MAGIC "PK"

static bool starts_as_npz(int fd)
{
    char start[sizeof ZIP_MAGIC] = "";
    return pread(fd, start, sizeof start - 1, 0) > 0 && strcmp(start, ZIP_MAGIC) == 0;
}

enum status origin_fetch_samples(struct origin_run *run, origin_data_fn fetch, struct error *err)
{
    const char *path = origin_text(run, "samples_artifact");
    int *fd = &run->job->option_fds[option_index("samples")];
    if (!*path)
        return STATUS_OK;
    if (fetch(run, path, fd, err))
        return err->status;
    if (*fd < 0)
        return error_set(err, STATUS_INVALID_OPTION,
                         "the rule's samples_artifact, %s, is not in the model's folder", path);
    if (!starts_as_npz(*fd))
        return error_set(err, STATUS_INVALID_OPTION,
                         "the rule's samples_artifact, %s, is not an .npz file; write it with "
                         "numpy.savez",
                         path);
    return STATUS_OK;
}

void origin_explain_samples(struct origin_run *run, struct error *err)
{
    struct error cause = *err;
    const char *path = origin_text(run, "samples_artifact");
    if (err->status == STATUS_INVALID_OPTION && *path && !strstr(err->message, "samples_artifact"))
        error_set(err, cause.status, "with the rule's samples_artifact, %s: %s", path,
                  cause.message);
}
