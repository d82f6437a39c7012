#include "server/sources/huggingface/hub.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_build.h"
#include "server/base/json_parse.h"
#include "server/net/quota.h"
#include "server/net/reason.h"
#include "server/sources/digest.h"
#include "server/sources/names.h"

#define PAGES_MAX 100
#define FILES_MAX 20000
#define HASH_MAX_BYTES 64

/* The hub counts the two kinds of request apart. */
static struct net_quota api_quota, resolver_quota;

/* The hub explains a failure in headers, or else as {"error": TEXT}. */
static void add_reason(const struct net_response *response, const char *token, struct error *err)
{
    const char *message = net_header(response, "x-error-message");
    json_t *body = NULL;
    struct error ignored;
    if (!*message && response->body &&
        !json_parse(response->body, response->size, 0, &body, NULL, &ignored))
        message = name_in(body, "error");
    reason_add(err, net_header(response, "x-error-code"), message, &token, 1);
    json_decref(body);
}

/* Takes the URL's part after the hub's address. The answer goes to a file if there is an `fd`. */
static enum status get(const struct origin_run *run, json_t *target, struct net_request request,
                       uint64_t *budget_bytes, int *fd, struct net_response *response,
                       struct error *err)
{
    const char *hub = run->config->huggingface_url;
    const char *token = run->config->huggingface_token;
    const char *slash = name_ends_with(hub, "/") ? "" : "/";
    json_t *url = target ? json_sprintf("%s%s%s", hub, slash, json_string_value(target)) : NULL;
    json_t *bearer = json_sprintf("Authorization: Bearer %s", token ? token : "");
    const char *credentials[] = {json_string_value(bearer), NULL};
    request.config = run->config;
    request.cancel = &run->job->cancel;
    request.url = json_string_value(url);
    request.home = hub;
    request.credentials = token ? credentials : NULL;
    enum status status = !url || !bearer ? error_no_memory(err)
                         : fd            ? net_download(&request, budget_bytes, fd, response, err)
                                         : net_call(&request, response, err);
    if (status && response->http_status >= 400)
        add_reason(response, token, err);
    json_decref(target);
    json_decref(url);
    json_decref(bearer);
    return status;
}

static enum status bad_listing(struct error *err, const char *flaw)
{
    return error_set(err, STATUS_UPSTREAM, "the hub's list of files %s", flaw);
}

static enum status add_file(json_t *tree, const json_t *file, struct error *err)
{
    if (strcmp(name_in(file, "type"), "file") != 0 || !name_is_plain(name_in(file, "path")))
        return STATUS_OK;
    const json_t *lfs = json_object_get(file, "lfs");
    bool is_lfs = json_is_object(lfs);
    json_t *size = json_object_get(is_lfs ? lfs : file, "size");
    const char *oid = name_in(file, "oid");
    const char *sha256 = name_in(lfs, "oid");
    if (!json_is_integer(size) || json_integer_value(size) < 0 || !oid[0] ||
        strlen(oid) > HASH_MAX_BYTES || (is_lfs && strlen(sha256) != HASH_MAX_BYTES))
        return bad_listing(err, "has one without a size or a hash");
    if (json_object_size(tree) >= FILES_MAX)
        return error_set(err, STATUS_LIMIT, "the repository has more than %d files", FILES_MAX);
    json_t *entry = with_text_if_any(json_pack("{sO ss}", "size", size, "oid", oid), "sha256",
                                     is_lfs ? sha256 : NULL);
    return json_object_set_new(tree, name_in(file, "path"), entry) ? error_no_memory(err)
                                                                   : STATUS_OK;
}

static enum status add_page(json_t *tree, const struct net_response *response, struct error *err)
{
    json_t *page;
    if (json_parse(response->body, response->size, 0, &page, NULL, err))
        return err->status;
    enum status status = json_is_array(page) ? STATUS_OK : bad_listing(err, "is not a JSON array");
    for (size_t i = 0; !status && i < json_array_size(page); i++)
        status = add_file(tree, json_array_get(page, i), err);
    json_decref(page);
    return status;
}

/* Only the query of the link to the next page is used, so it cannot lead anywhere else. */
static enum status find_next_query(const char *links, char **query, struct error *err)
{
    *query = NULL;
    for (const char *link = strchr(links, '<'); link; link = strchr(link + 1, '<')) {
        const char *end = link + strcspn(link, ">");
        size_t length = strcspn(end, "<");
        if (!memmem(end, length, "rel=\"next\"", strlen("rel=\"next\"")) &&
            !memmem(end, length, "rel=next", strlen("rel=next")))
            continue;
        const char *mark = memchr(link, '?', (size_t)(end - link));
        if (!mark)
            return bad_listing(err, "links to a next page without a query");
        *query = strndup(mark + 1, (size_t)(end - mark - 1));
        return *query ? STATUS_OK : error_no_memory(err);
    }
    return STATUS_OK;
}

enum status hub_list(const struct origin_run *run, const char *commit, json_t **tree,
                     struct error *err)
{
    *tree = json_object();
    char *query = strdup("recursive=true");
    enum status status = *tree && query ? STATUS_OK : error_no_memory(err);
    for (int page = 0; !status && query && page < PAGES_MAX; page++) {
        json_t *target =
            json_sprintf("api/models/%s/tree/%s?%s", origin_text(run, "repo"), commit, query);
        free(query);
        query = NULL;
        struct net_response response = {0};
        struct net_request request = {.quota = &api_quota};
        if (get(run, target, request, NULL, NULL, &response, err) ||
            add_page(*tree, &response, err) ||
            find_next_query(name_in(response.headers, "link"), &query, err))
            status = err->status;
        net_response_fini(&response);
    }
    if (!status && query)
        status = error_set(err, STATUS_LIMIT, "the hub's list of files has more than %d pages",
                           PAGES_MAX);
    free(query);
    if (status) {
        json_decref(*tree);
        *tree = NULL;
    }
    return status;
}

static enum status check_file(const struct job *job, const char *path, const json_t *entry, int fd,
                              struct error *err)
{
    struct digest digest;
    if (digest_file(job, fd, &digest, err))
        return err->status;
    json_int_t size = json_integer_value(json_object_get(entry, "size"));
    if (digest.size_bytes != (uint64_t)size)
        return error_set(err, STATUS_UPSTREAM,
                         "%.300s came with %llu bytes, but the hub lists %lld", path,
                         (unsigned long long)digest.size_bytes, size);
    const char *sha256 = name_in(entry, "sha256");
    if (sha256[0] && strcmp(sha256, digest.hex) != 0)
        return error_set(err, STATUS_UPSTREAM, "%.300s came with SHA-256 %s, but the hub lists %s",
                         path, digest.hex, sha256);
    return STATUS_OK;
}

enum status hub_download(struct origin_run *run, const char *path, const json_t *entry, int *fd,
                         struct error *err)
{
    *fd = -1;
    json_int_t size = json_integer_value(json_object_get(entry, "size"));
    if ((uint64_t)size > run->budget_bytes)
        return error_set(err, STATUS_LIMIT,
                         "%.300s has %lld bytes, which takes the model past max_upload_bytes", path,
                         size);
    char *escaped = net_escape(path, true);
    if (!escaped)
        return error_no_memory(err);
    json_t *target = json_sprintf("%s/resolve/%s/%s", origin_text(run, "repo"),
                                  origin_text(run, "commit"), escaped);
    free(escaped);
    struct net_response response = {0};
    struct net_request request = {.quota = &resolver_quota,
                                  .is_checked = name_in(entry, "sha256")[0] != '\0'};
    /* The hub's CDN refuses to send more than 50 GB in one answer. */
    if (request.is_checked && (uint64_t)size > run->config->huggingface_range_bytes)
        request.range_bytes = run->config->huggingface_range_bytes;
    enum status status = get(run, target, request, &run->budget_bytes, fd, &response, err);
    net_response_fini(&response);
    if (!status && check_file(run->job, path, entry, *fd, err)) {
        close(*fd);
        *fd = -1;
        return err->status;
    }
    return status;
}
