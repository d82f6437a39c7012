#include "server/net/transfer.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "optimizer/base/bounds.h"
#include "optimizer/base/clock.h"
#include "server/base/text.h"

#define HEADERS_MAX_BYTES ((size_t)256 << 10)
#define FAILURE_MAX_BYTES ((size_t)64 << 10)
#define BUFFER_BYTES (256L << 10)
#define KEPT_CONNECTIONS 4L
#define POLL_MS 100

struct flight {
    struct transfer *transfer;
    CURL *easy;
    FILE *body;
    uint64_t sent_bytes, received_bytes, header_bytes, counted_bytes;
    int64_t started_ms;
    double deadline_ms;
    bool is_accepted;  /* By the file. */
    bool has_enough;   /* Of a failure's body. */
    struct error *err; /* A callback that stops the transfer says why here. */
};

/* A multi handle keeps connections open, so each thread has one for life. */
static pthread_key_t multi_key;

static void destroy_multi(void *multi)
{
    curl_multi_cleanup(multi);
}

enum status transfers_init(struct error *err)
{
    if (curl_global_init(CURL_GLOBAL_DEFAULT) || pthread_key_create(&multi_key, destroy_multi))
        return error_set(err, STATUS_INTERNAL, "cannot start libcurl");
    return STATUS_OK;
}

static CURLM *thread_multi(void)
{
    CURLM *multi = pthread_getspecific(multi_key);
    if (multi)
        return multi;
    multi = curl_multi_init();
    if (!multi || pthread_setspecific(multi_key, multi)) {
        curl_multi_cleanup(multi);
        return NULL;
    }
    curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, KEPT_CONNECTIONS);
    return multi;
}

/* The verifier's processes must not inherit a connection. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    (void)context;
    (void)purpose;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

static void keep_header(json_t *headers, char *line)
{
    char *value = strchr(line, ':');
    if (!value)
        return;
    *value++ = '\0';
    for (char *c = line; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    value += strspn(value, " \t");
    for (size_t end = strlen(value); end > 0 && isspace((unsigned char)value[end - 1]); end--)
        value[end - 1] = '\0';
    json_object_set_new(headers, line, text_to_json(value));
}

static size_t on_header(char *bytes, size_t one, size_t size, void *context)
{
    struct flight *flight = context;
    (void)one;
    flight->header_bytes += size;
    if (flight->header_bytes > HEADERS_MAX_BYTES) {
        error_set(flight->err, STATUS_UPSTREAM, "%s sent more than %zu bytes of headers",
                  flight->transfer->url->label, HEADERS_MAX_BYTES);
        return 0;
    }
    char *line = strndup(bytes, size);
    if (!line) {
        error_no_memory(flight->err);
        return 0;
    }
    keep_header(flight->transfer->response->headers, line);
    free(line);
    return size;
}

static enum status offer_to_file(struct flight *flight)
{
    struct transfer *transfer = flight->transfer;
    struct net_response *response = transfer->response;
    if (!transfer->file || flight->is_accepted || response->http_status / 100 != 2)
        return STATUS_OK;
    flight->is_accepted = true;
    return partial_accept(transfer->file, transfer->url, response, flight->err);
}

static enum status take_content(struct flight *flight, const char *bytes, size_t size)
{
    struct transfer *transfer = flight->transfer;
    struct partial *file = transfer->file;
    if (offer_to_file(flight))
        return flight->err->status;
    curl_off_t announced = -1;
    curl_easy_getinfo(flight->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &announced);
    if ((file ? file->size_bytes + size : flight->received_bytes) > transfer->max_bytes ||
        (file && file->total_bytes > transfer->max_bytes) ||
        (announced > 0 && (uint64_t)announced > transfer->max_bytes))
        return error_set(flight->err, STATUS_LIMIT,
                         "%s is larger than the %" PRIu64 " bytes that %s", transfer->url->label,
                         transfer->max_bytes,
                         file ? "max_upload_bytes leaves" : "an answer may have");
    if (file)
        return partial_append(file, bytes, size, flight->err);
    return fwrite(bytes, 1, size, flight->body) == size ? STATUS_OK : error_no_memory(flight->err);
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    struct flight *flight = context;
    long *http_status = &flight->transfer->response->http_status;
    curl_easy_getinfo(flight->easy, CURLINFO_RESPONSE_CODE, http_status);
    flight->received_bytes += size;
    if (*http_status / 100 == 2)
        return take_content(flight, bytes, size) ? 0 : size;
    fwrite(bytes, one, size, flight->body);
    flight->has_enough = flight->received_bytes > FAILURE_MAX_BYTES;
    return flight->has_enough ? 0 : size;
}

static size_t on_read(char *buffer, size_t one, size_t room, void *context)
{
    struct flight *flight = context;
    const struct net_request *request = flight->transfer->request;
    (void)one;
    uint64_t left = request->size - flight->sent_bytes;
    size_t size = smaller(left, room);
    if (size == 0)
        return 0;
    if (request->has_file) {
        ssize_t got =
            pread(request->fd, buffer, size, (off_t)(request->offset + flight->sent_bytes));
        if (got <= 0) {
            errno = got == 0 ? ENODATA : errno;
            error_from_errno(flight->err, "read the file to upload");
            return CURL_READFUNC_ABORT;
        }
        size = (size_t)got;
    } else {
        memcpy(buffer, (const char *)request->bytes + flight->sent_bytes, size);
    }
    flight->sent_bytes += size;
    return size;
}

/* libcurl starts again by itself if a kept connection turns out to be closed. */
static int on_seek(void *context, curl_off_t offset, int whence)
{
    struct flight *flight = context;
    if (whence != SEEK_SET)
        return CURL_SEEKFUNC_CANTSEEK;
    flight->sent_bytes = (uint64_t)offset;
    return CURL_SEEKFUNC_OK;
}

enum status net_check_wanted(const struct net_request *request, struct error *err)
{
    if ((request->cancel && atomic_load(request->cancel)) ||
        (request->client_socket &&
         poll(&(struct pollfd){*request->client_socket, POLLRDHUP, 0}, 1, 0) > 0))
        return error_set(err, STATUS_CANCELLED, "the request was cancelled");
    return STATUS_OK;
}

/*
 * Each byte buys the time that it may take at min_bytes_per_s, and no more than the time-out can
 * be saved up. That ends silence and trickling alike.
 */
static enum status check_pace(struct flight *flight)
{
    const struct transfer *transfer = flight->transfer;
    const struct net_request *request = transfer->request;
    const struct config *config = request->config;
    if (net_check_wanted(request, flight->err))
        return flight->err->status;
    int64_t now_ms = monotonic_ms();
    double latest_ms = (double)now_ms + 1000.0 * (double)config->outgoing_timeout_s;
    uint64_t moved_bytes = flight->sent_bytes + flight->received_bytes;
    if (moved_bytes > flight->counted_bytes) {
        double bought_ms = config->min_bytes_per_s
                               ? 1000.0 * (double)(moved_bytes - flight->counted_bytes) /
                                     (double)config->min_bytes_per_s
                               : latest_ms;
        flight->deadline_ms += bought_ms;
        if (flight->deadline_ms > latest_ms)
            flight->deadline_ms = latest_ms;
    }
    flight->counted_bytes = moved_bytes;
    if ((double)now_ms > flight->deadline_ms)
        return error_set(flight->err, STATUS_UNREACHABLE,
                         "%s was silent or too slow for the %" PRIu64 " s of outgoing_timeout_s",
                         transfer->url->label, config->outgoing_timeout_s);
    if (request->limit_ms && now_ms - flight->started_ms > request->limit_ms)
        return error_set(flight->err, STATUS_UNREACHABLE, "%s took more than %" PRId64 " ms",
                         transfer->url->label, request->limit_ms);
    return STATUS_OK;
}

static enum status add_lines(struct curl_slist **list, const char *const *lines, struct error *err)
{
    for (; lines && *lines; lines++) {
        if (strpbrk(*lines, "\r\n"))
            return error_set(err, STATUS_INVALID_REQUEST, "the header %.*s has a line break",
                             (int)strcspn(*lines, ":\r\n"), *lines);
        struct curl_slist *longer = curl_slist_append(*list, *lines);
        if (!longer)
            return error_no_memory(err);
        *list = longer;
    }
    return STATUS_OK;
}

static enum status list_headers(const struct transfer *transfer, struct curl_slist **list,
                                struct error *err)
{
    static const char *const own[] = {"Expect:", "User-Agent: onnxfuse/" ONNXFUSE_VERSION, NULL};
    if (add_lines(list, own, err) || add_lines(list, transfer->request->headers, err) ||
        add_lines(list, transfer->range_lines, err))
        return err->status;
    return transfer->is_home ? add_lines(list, transfer->request->credentials, err) : STATUS_OK;
}

static bool set_method(CURL *easy, const struct net_request *request)
{
    const char *method = net_method(request);
    if (strcmp(method, "HEAD") == 0)
        return !curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    if (strcmp(method, "GET") == 0)
        return true;
    /* With a size there is a Content-Length. Some servers store a chunked body as an empty one. */
    bool has_body = request->size > 0 || strcmp(method, "DELETE") != 0;
    return !curl_easy_setopt(easy, CURLOPT_UPLOAD, (long)has_body) &&
           !curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->size) &&
           !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, method);
}

static const char *proxy_of(const struct net_request *request)
{
    return request->is_direct ? NULL : request->config->outgoing_proxy;
}

/* Both options are always set, even to nothing, as libcurl would otherwise read the environment. */
static bool set_proxy(CURL *easy, const struct net_request *request)
{
    const struct config *config = request->config;
    const char *proxy = proxy_of(request);
    if (!proxy)
        return !curl_easy_setopt(easy, CURLOPT_PROXY, "");
    char *hosts = NULL;
    size_t size;
    FILE *list = open_memstream(&hosts, &size);
    if (!list)
        return false;
    for (size_t i = 0; i < config->outgoing_no_proxy.count; i++)
        fprintf(list, "%s%s", i ? "," : "", config->outgoing_no_proxy.items[i]);
    bool is_set = !fclose(list) && hosts && !curl_easy_setopt(easy, CURLOPT_NOPROXY, hosts) &&
                  !curl_easy_setopt(easy, CURLOPT_PROXY, proxy) &&
                  !curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    free(hosts);
    return is_set && (!config->outgoing_ca_file ||
                      (!curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, config->outgoing_ca_file) &&
                       !curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, NULL)));
}

static bool set_options(struct flight *flight, struct curl_slist *headers)
{
    const struct net_request *request = flight->transfer->request;
    const char *authorities = request->config->outgoing_ca_file;
    CURL *easy = flight->easy;
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->is_single);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, flight);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, flight);
    curl_easy_setopt(easy, CURLOPT_READFUNCTION, on_read);
    curl_easy_setopt(easy, CURLOPT_READDATA, flight);
    curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, on_seek);
    curl_easy_setopt(easy, CURLOPT_SEEKDATA, flight);
    if (authorities && (curl_easy_setopt(easy, CURLOPT_CAINFO, authorities) ||
                        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL)))
        return false;
    return set_proxy(easy, request) &&
           !curl_easy_setopt(easy, CURLOPT_CURLU, flight->transfer->url->parsed) &&
           set_method(easy, request);
}

static enum status judge(const struct flight *flight, CURLcode code)
{
    if (flight->err->status || code == CURLE_OK || flight->has_enough)
        return flight->err->status;
    const struct net_request *request = flight->transfer->request;
    const char *label = flight->transfer->url->label;
    long tunnel_status = 0;
    curl_easy_getinfo(flight->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status >= 300)
        return error_set(flight->err, net_status_of(tunnel_status),
                         "outgoing_proxy answered %ld when asked to connect to %s", tunnel_status,
                         flight->transfer->url->origin);
    bool stays = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
                 code == CURLE_URL_MALFORMAT || code == CURLE_UNSUPPORTED_PROTOCOL;
    return error_set(flight->err, stays ? STATUS_UPSTREAM : STATUS_UNREACHABLE,
                     "%s %s failed: %s%s", net_method(request), label, curl_easy_strerror(code),
                     proxy_of(request) ? " (outgoing_proxy is set)" : "");
}

static enum status drive(struct flight *flight, CURLM *multi)
{
    for (int running = 1, left; !check_pace(flight);) {
        if (curl_multi_perform(multi, &running))
            return error_no_memory(flight->err);
        if (!running) {
            const CURLMsg *message = curl_multi_info_read(multi, &left);
            return judge(flight, message ? message->data.result : CURLE_FAILED_INIT);
        }
        if (curl_multi_poll(multi, NULL, 0, POLL_MS, NULL))
            return error_no_memory(flight->err);
    }
    return flight->err->status;
}

static enum status fly(struct flight *flight, struct curl_slist *headers)
{
    struct transfer *transfer = flight->transfer;
    CURLM *multi = thread_multi();
    if (!multi || !set_options(flight, headers) || curl_multi_add_handle(multi, flight->easy))
        return error_no_memory(flight->err);
    enum status status = drive(flight, multi);
    curl_multi_remove_handle(multi, flight->easy);
    curl_off_t retry_after_s = 0;
    curl_easy_getinfo(flight->easy, CURLINFO_RESPONSE_CODE, &transfer->response->http_status);
    curl_easy_getinfo(flight->easy, CURLINFO_RETRY_AFTER, &retry_after_s);
    transfer->response->retry_after_s = retry_after_s;
    /* An answer without a body has not been offered yet. */
    return status ? status : offer_to_file(flight);
}

enum status transfer_run(struct transfer *transfer, struct error *err)
{
    struct net_response *response = transfer->response;
    struct error cause = {0};
    struct flight flight = {
        .transfer = transfer,
        .easy = curl_easy_init(),
        .body = open_memstream(&response->body, &response->size),
        .started_ms = monotonic_ms(),
        .err = &cause,
    };
    flight.deadline_ms =
        (double)flight.started_ms + 1000.0 * (double)transfer->request->config->outgoing_timeout_s;
    response->headers = json_object();
    struct curl_slist *headers = NULL;
    enum status status = flight.easy && flight.body && response->headers
                             ? list_headers(transfer, &headers, &cause)
                             : error_no_memory(&cause);
    if (!status)
        status = fly(&flight, headers);
    if (flight.body && fclose(flight.body) && !status)
        status = error_no_memory(&cause);
    curl_easy_cleanup(flight.easy);
    curl_slist_free_all(headers);
    if (status)
        *err = cause;
    return status;
}
