#include "server/net/client.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/clock.h"
#include "server/base/files.h"
#include "server/net/quota.h"
#include "server/net/transfer.h"

#define ANSWER_MAX_BYTES ((uint64_t)16 << 20)
#define TRIES 4
#define FIRST_GAP_MS 250
#define RETRY_AFTER_MAX_S 30
#define REDIRECTS_MAX 8
#define NAP_US 20000

/* A download that gains this much has its tries back. With less, a server could stall it for ever.
 */
#define HEADWAY_BYTES ((uint64_t)1 << 20)

enum status net_check_home(const char *key, const char *text, struct error *err)
{
    if (!text)
        return STATUS_OK;
    struct url url;
    enum status status = url_init(&url, text, err);
    url_fini(&url);
    if (status || strpbrk(text, "?#"))
        return error_set(err, STATUS_INVALID_OPTION,
                         "%s must be an http or https URL without a query", key);
    return STATUS_OK;
}

enum status net_init(const struct config *config, struct error *err)
{
    if (transfers_init(err) || net_check_home("s3_endpoint", config->s3_endpoint, err) ||
        net_check_home("outgoing_proxy", config->outgoing_proxy, err))
        return err->status;
    for (size_t i = 0; i < config->allowed_origins.count; i++)
        if (!url_is_origin_pattern(config->allowed_origins.items[i]))
            return error_set(err, STATUS_INVALID_OPTION,
                             "item %zu of allowed_origins is not like https://example.com, "
                             "http://example.com:8080 or https://*.example.com",
                             i + 1);
    if (config->outgoing_ca_file && access(config->outgoing_ca_file, R_OK))
        return file_error(err, "read outgoing_ca_file", config->outgoing_ca_file);
    return STATUS_OK;
}

enum status net_check_url(const struct config *config, const char *text, struct error *err)
{
    struct url url;
    enum status status = url_init(&url, text, err);
    if (!status)
        status = url_check_allowed(&url, config, err);
    url_fini(&url);
    return status;
}

static bool is_at_home(const struct url *url, const char *home_text)
{
    if (!home_text)
        return false;
    struct url home;
    struct error ignored;
    bool is_same = !url_init(&home, home_text, &ignored) && strcmp(home.origin, url->origin) == 0;
    url_fini(&home);
    return is_same;
}

static const char *redirect_of(const struct transfer *transfer)
{
    long code = transfer->response->http_status;
    bool moves = code == 301 || code == 302 || code == 303 || code == 307 || code == 308;
    if (!moves || transfer->request->is_private ||
        strcmp(net_method(transfer->request), "GET") != 0)
        return NULL;
    return json_string_value(json_object_get(transfer->response->headers, "location"));
}

/* A user and password in the URL stay with a relative location only, so at their origin. */
static enum status follow(struct url *url, const char *location, struct error *err)
{
    char from[sizeof url->label], *text = NULL;
    memcpy(from, url->label, sizeof from);
    unsigned flags = CURLU_URLENCODE | CURLU_ALLOW_SPACE;
    bool is_valid = !curl_url_set(url->parsed, CURLUPART_URL, location, flags) &&
                    !curl_url_get(url->parsed, CURLUPART_URL, &text, 0);
    url_fini(url);
    is_valid = is_valid && !url_init(url, text, err);
    curl_free(text);
    if (!is_valid)
        return error_set(err, STATUS_OFF_LIMITS, "%s redirects to what is no http or https URL",
                         from);
    return STATUS_OK;
}

static enum status judge_answer(const struct transfer *transfer, struct error *err)
{
    long code = transfer->response->http_status;
    if (code / 100 == 2)
        return STATUS_OK;
    return error_set(err, net_status_of(code), "%s %s was answered %ld",
                     net_method(transfer->request), transfer->url->label, code);
}

enum status net_pause(int64_t gap_ms, const struct net_request *request, struct error *err)
{
    for (int64_t end_ms = monotonic_ms() + gap_ms; monotonic_ms() < end_ms; usleep(NAP_US))
        if (net_check_wanted(request, err))
            return err->status;
    return STATUS_OK;
}

static enum status run_within_quota(struct transfer *transfer, struct error *err)
{
    struct net_quota *quota = transfer->is_home ? transfer->request->quota : NULL;
    if (!quota)
        return transfer_run(transfer, err);
    int64_t wait_ms = quota_wait_ms(quota), wait_s = (wait_ms + 999) / 1000;
    if (wait_s > RETRY_AFTER_MAX_S) {
        transfer->response->retry_after_s = wait_s;
        return error_set(err, STATUS_UNREACHABLE,
                         "the rate limit of %s is used up for the next %" PRId64 " s",
                         transfer->url->origin, wait_s);
    }
    if (net_pause(wait_ms, transfer->request, err) || transfer_run(transfer, err))
        return err->status;
    quota_note(quota, transfer->response);
    return STATUS_OK;
}

static enum status visit(struct transfer *transfer, struct url *url, struct error *err)
{
    const struct net_request *request = transfer->request;
    for (int redirects = 0; redirects <= REDIRECTS_MAX; redirects++) {
        net_response_fini(transfer->response);
        /* Another origin must not steer a request that has our credentials. */
        transfer->is_home = (redirects == 0 || transfer->is_home) && is_at_home(url, request->home);
        if (!transfer->is_home && url_check_allowed(url, request->config, err))
            return err->status;
        if (run_within_quota(transfer, err))
            return err->status;
        const char *location = redirect_of(transfer);
        if (transfer->file &&
            partial_conclude(transfer->file, transfer->response->http_status, err))
            return err->status;
        if (!location)
            return judge_answer(transfer, err);
        if (follow(url, location, err))
            return err->status;
    }
    return error_set(err, STATUS_UPSTREAM, "more than %d redirects, the last to %s", REDIRECTS_MAX,
                     url->label);
}

static enum status try_once(struct transfer *transfer, struct error *err)
{
    if (transfer->file && partial_ask(transfer->file, transfer->range_lines, err))
        return err->status;
    struct url url;
    transfer->url = &url;
    enum status status = url_init(&url, transfer->request->url, err);
    if (!status && transfer->request->is_private)
        snprintf(url.label, sizeof url.label, "%s", url.origin);
    if (!status)
        status = visit(transfer, &url, err);
    transfer->url = NULL;
    url_fini(&url);
    return status;
}

static int64_t gap_ms_after(int failures, int64_t asked_s)
{
    /* The clock's last digits keep those that failed together from returning together. */
    int64_t gap_ms = (int64_t)FIRST_GAP_MS << (failures - 1);
    gap_ms += monotonic_ms() % (gap_ms / 2);
    return asked_s > 0 && asked_s * 1000 > gap_ms ? asked_s * 1000 : gap_ms;
}

static enum status persist(struct transfer *transfer, struct error *err)
{
    const struct net_request *request = transfer->request;
    const struct partial *file = transfer->file;
    uint64_t best_bytes = 0;
    for (int failures = 0;;) {
        if (request->authorize && request->authorize(request->context, err))
            return err->status;
        /* A failure that a retry mends must not be left in `err`. */
        struct error cause;
        enum status status = try_once(transfer, &cause);
        if (!status && (!file || file->is_whole))
            return STATUS_OK;
        if (file && file->size_bytes >= best_bytes + HEADWAY_BYTES &&
            (file->etag[0] || request->is_checked)) {
            best_bytes = file->size_bytes;
            failures = 0;
        }
        if (!status)
            continue;
        int64_t asked_s = transfer->response->retry_after_s;
        if (status != STATUS_UNREACHABLE || request->is_single || ++failures == TRIES ||
            asked_s > RETRY_AFTER_MAX_S) {
            *err = cause;
            return status;
        }
        if (net_pause(gap_ms_after(failures, asked_s), request, err))
            return err->status;
    }
}

enum status net_call(const struct net_request *request, struct net_response *response,
                     struct error *err)
{
    *response = (struct net_response){0};
    struct transfer transfer = {
        .request = request, .max_bytes = ANSWER_MAX_BYTES, .response = response};
    return persist(&transfer, err);
}

enum status net_download(const struct net_request *request, uint64_t *budget_bytes, int *fd,
                         struct net_response *response, struct error *err)
{
    *response = (struct net_response){0};
    if (file_open_nameless(request->config->data_dir, fd, err))
        return err->status;
    struct partial file = {.request = request, .fd = *fd};
    struct transfer transfer = {
        .request = request, .file = &file, .max_bytes = *budget_bytes, .response = response};
    enum status status = persist(&transfer, err);
    if (!status && lseek(*fd, 0, SEEK_SET) < 0)
        status = error_from_errno(err, "rewind the download");
    if (status) {
        close(*fd);
        *fd = -1;
        return status;
    }
    *budget_bytes -= file.size_bytes;
    return STATUS_OK;
}

void net_response_fini(struct net_response *response)
{
    free(response->body);
    json_decref(response->headers);
    *response = (struct net_response){0};
}

const char *net_header(const struct net_response *response, const char *name)
{
    const char *value = json_string_value(json_object_get(response->headers, name));
    return value ? value : "";
}

char *net_escape(const char *text, bool keeps_slashes)
{
    static const char unreserved[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~";
    char *escaped = malloc(3 * strlen(text) + 1), *end = escaped;
    if (!escaped)
        return NULL;
    for (; *text; text++) {
        if (strchr(unreserved, *text) || (keeps_slashes && *text == '/'))
            *end++ = *text;
        else
            end += sprintf(end, "%%%02X", (unsigned char)*text);
    }
    *end = '\0';
    return escaped;
}
