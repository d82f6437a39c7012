#include "server/sources/url/url.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/job/unpack.h"
#include "server/net/client.h"
#include "server/net/url.h"
#include "server/sources/list.h"

struct fetch {
    const char *url;
    struct data_files sent; /* Kept apart, so that no fetched file is taken for its namesake. */
};

json_t *url_origin_create(const json_t *model_url)
{
    const char *text = json_string_value(model_url);
    struct url url;
    struct error ignored;
    bool is_valid = !url_init(&url, text, &ignored);
    json_t *origin =
        json_pack("{ss so so* ss}", "kind", source_url.name, "url",
                  is_valid ? text_to_json(url.label) : json_null(), "url_is_shortened",
                  is_valid && url_label_is_whole(&url) ? NULL : json_true(), "private", text);
    url_fini(&url);
    return origin;
}

static enum status download(struct origin_run *run, const char *url, int *fd, long *http_status,
                            struct error *err)
{
    struct net_request request = {.config = run->config,
                                  .cancel = &run->job->cancel,
                                  .client_socket = &run->job->client_socket,
                                  .url = url};
    struct net_response response;
    enum status status = net_download(&request, &run->budget_bytes, fd, &response, err);
    *http_status = response.http_status;
    net_response_fini(&response);
    return status;
}

/* The query stays, since it may hold a token for the whole folder. Release it with curl_free. */
static char *url_beside(const char *model, const char *location)
{
    while (strncmp(location, "./", 2) == 0)
        location += 2;
    struct url url;
    struct error ignored;
    char *escaped = net_escape(location, true), *path, *text = NULL;
    if (!url_init(&url, model, &ignored) && escaped &&
        asprintf(&path, "%.*s%s", (int)(path_file_name(url.path) - url.path), url.path, escaped) >=
            0) {
        if (!curl_url_set(url.parsed, CURLUPART_PATH, path, 0))
            curl_url_get(url.parsed, CURLUPART_URL, &text, 0);
        free(path);
    }
    url_fini(&url);
    free(escaped);
    return text;
}

static enum status fetch_data_file(struct origin_run *run, const char *location, int *fd,
                                   struct error *err)
{
    struct fetch *fetch = run->state;
    if (data_files_has(&fetch->sent, location) ||
        data_files_has(&fetch->sent, path_file_name(location))) {
        if (data_files_open(&fetch->sent, location, fd, err))
            return err->status;
        *fd = fcntl(*fd, F_DUPFD_CLOEXEC, 0);
        return *fd < 0 ? error_from_errno(err, "keep a data file open") : STATUS_OK;
    }
    char *url = url_beside(fetch->url, location);
    if (!url)
        return error_no_memory(err);
    long http_status;
    enum status status = download(run, url, fd, &http_status, err);
    curl_free(url);
    return http_status == 404 ? STATUS_OK : status;
}

static void charge_sent_files(struct origin_run *run)
{
    const char *name;
    struct stat file;
    int fd;
    for (size_t i = 0; data_files_at(&run->job->data, i, &name, &fd); i++) {
        uint64_t size_bytes = fstat(fd, &file) == 0 ? (uint64_t)file.st_size : 0;
        run->budget_bytes -= size_bytes < run->budget_bytes ? size_bytes : run->budget_bytes;
    }
}

static enum status fetch_files(struct origin_run *run, struct error *err)
{
    struct fetch *fetch = run->state;
    struct job *job = run->job;
    long http_status;
    charge_sent_files(run);
    if (download(run, fetch->url, &job->model_fd, &http_status, err))
        return err->status;
    bool was_archive;
    if (job_unpack(job, run->config, false, &was_archive, err))
        return err->status;
    if (was_archive || job->options.external_data == EXTERNAL_DATA_KEEP)
        return STATUS_OK;
    fetch->sent = job->data;
    job->data = (struct data_files){0};
    return origin_fetch_data(run, fetch_data_file, err);
}

static enum status fetch_from(struct origin_run *run, const char *url, struct error *err)
{
    struct fetch fetch = {.url = url};
    run->state = &fetch;
    enum status status = fetch_files(run, err);
    run->state = NULL;
    data_files_fini(&fetch.sent);
    return status;
}

enum status url_fetch_now(const struct config *config, struct job *job, struct error *err)
{
    struct origin_run run = {
        .config = config, .job = job, .budget_bytes = config->max_upload_bytes};
    return fetch_from(&run, json_string_value(job->model_url), err);
}

static enum status fetch_stored(struct origin_run *run, struct error *err)
{
    return fetch_from(run, origin_text(run, "private"), err);
}

const struct source source_url = {.name = "url", .fetch = fetch_stored};
