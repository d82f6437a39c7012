/* Fetches the data files that a fetched model names. */
#include <inttypes.h>

#include "optimizer/io/scan.h"
#include "server/base/files.h"
#include "server/sources/origin.h"

struct data_fetch {
    struct origin_run *run;
    origin_data_fn fetch;
    uint64_t count;
};

static enum status fetch_location(void *context, const char *location, struct error *err)
{
    struct data_fetch *fetching = context;
    struct origin_run *run = fetching->run;
    if (data_files_has(&run->job->data, location))
        return STATUS_OK;
    fetching->count++;
    if (!*location || path_leaves_folder(location))
        return error_set(err, STATUS_INVALID_MODEL,
                         "the model keeps weights in \"%.200s\", outside its own folder", location);
    if (fetching->count > run->config->max_parts)
        return error_set(err, STATUS_LIMIT,
                         "the model has more than %" PRIu64 " data files, the limit max_parts",
                         run->config->max_parts);
    int fd;
    if (fetching->fetch(run, location, &fd, err))
        return err->status;
    if (fd < 0)
        return error_set(err, STATUS_MISSING_DATA,
                         "the model keeps weights in \"%.200s\", which is not beside it", location);
    return data_files_take(&run->job->data, location, fd, err);
}

enum status origin_fetch_data(struct origin_run *run, origin_data_fn fetch, struct error *err)
{
    struct data_fetch fetching = {run, fetch, 0};
    struct scan scan = {.visit = fetch_location, .context = &fetching};
    enum status status = scan_model(run->job->model_fd, &scan, err);
    /* The core has the better words for a file that is no model. */
    return status == STATUS_INVALID_MODEL && !fetching.count ? STATUS_OK : status;
}
