#include "server/net/partial.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"

static enum status empty(struct partial *partial, struct error *err)
{
    partial->size_bytes = partial->total_bytes = 0;
    partial->etag[0] = '\0';
    if (ftruncate(partial->fd, 0) || lseek(partial->fd, 0, SEEK_SET) < 0)
        return error_from_errno(err, "empty the download's file");
    return STATUS_OK;
}

static enum status start_again(struct partial *partial, const char *flaw, struct error *err)
{
    if (empty(partial, err))
        return err->status;
    return error_set(err, STATUS_UNREACHABLE, "%s %s", partial->label, flaw);
}

enum status partial_ask(struct partial *partial, const char *lines[static 3], struct error *err)
{
    const struct net_request *request = partial->request;
    if (!partial->etag[0] && !request->is_checked && empty(partial, err))
        return err->status;
    uint64_t start = partial->size_bytes;
    lines[0] = lines[1] = lines[2] = NULL;
    partial->asked_end = 0;
    if (request->range_bytes) {
        partial->asked_end = start + request->range_bytes;
        if (partial->total_bytes > start && partial->total_bytes < partial->asked_end)
            partial->asked_end = partial->total_bytes;
        snprintf(partial->range_line, sizeof partial->range_line,
                 "Range: bytes=%" PRIu64 "-%" PRIu64, start, partial->asked_end - 1);
    } else if (start > 0) {
        partial->asked_end = UINT64_MAX;
        snprintf(partial->range_line, sizeof partial->range_line, "Range: bytes=%" PRIu64 "-",
                 start);
    }
    if (partial->asked_end)
        lines[0] = partial->range_line;
    if (start > 0 && partial->etag[0]) {
        snprintf(partial->condition_line, sizeof partial->condition_line, "If-Range: %s",
                 partial->etag);
        lines[1] = partial->condition_line;
    }
    return STATUS_OK;
}

/* Reads `before` and a number, and moves past them. */
static bool take_number(const char **text, const char *before, uint64_t *number)
{
    size_t length = strlen(before);
    if (strncmp(*text, before, length) != 0 || !isdigit((unsigned char)(*text)[length]))
        return false;
    char *end;
    *number = strtoull(*text + length, &end, 10);
    *text = end;
    return true;
}

/* A weak one, which starts with W/, does not promise the same bytes. */
static const char *strong_etag(const struct partial *partial, const struct net_response *response)
{
    const char *etag = net_header(response, "etag");
    bool is_usable = etag[0] == '"' && strlen(etag) < sizeof partial->etag && !strchr(etag, '\r');
    return is_usable ? etag : "";
}

static void note_version(struct partial *partial, const struct url *url, const char *etag)
{
    snprintf(partial->etag, sizeof partial->etag, "%s", etag);
    memcpy(partial->label, url->label, sizeof partial->label);
}

enum status partial_accept(struct partial *partial, const struct url *url,
                           const struct net_response *response, struct error *err)
{
    const char *etag = strong_etag(partial, response);
    if (response->http_status != 206) {
        if (empty(partial, err))
            return err->status;
        note_version(partial, url, etag);
        partial->total_bytes = strtoull(net_header(response, "content-length"), NULL, 10);
        return STATUS_OK;
    }
    if (partial->size_bytes == 0)
        note_version(partial, url, etag);
    const char *range = net_header(response, "content-range");
    uint64_t first, last, total;
    if (!partial->asked_end || !take_number(&range, "bytes ", &first) ||
        !take_number(&range, "-", &last) || !take_number(&range, "/", &total) ||
        first != partial->size_bytes || last < first || last >= total)
        return start_again(partial, "sent a range that was not asked for", err);
    /* Not every server heeds If-Range. */
    if (strcmp(etag, partial->etag) != 0 ||
        (partial->total_bytes && total != partial->total_bytes) ||
        (!partial->request->is_checked && strcmp(url->label, partial->label) != 0))
        return start_again(partial, "changed during the download", err);
    partial->total_bytes = total;
    return STATUS_OK;
}

enum status partial_append(struct partial *partial, const char *bytes, size_t size,
                           struct error *err)
{
    partial->size_bytes += size;
    return file_write(partial->fd, "the download to disk", bytes, size, err);
}

enum status partial_conclude(struct partial *partial, long http_status, struct error *err)
{
    if (http_status == 416 && partial->size_bytes > 0)
        return start_again(partial, "changed during the download", err);
    if (http_status != 206) {
        partial->is_whole = http_status / 100 == 2;
        return STATUS_OK;
    }
    if (partial->size_bytes > partial->total_bytes)
        return start_again(partial, "sent more bytes than it announced", err);
    partial->is_whole = partial->size_bytes == partial->total_bytes;
    if (!partial->is_whole && partial->size_bytes < partial->asked_end)
        return error_set(err, STATUS_UNREACHABLE, "%s sent less than the range that was asked for",
                         partial->label);
    return STATUS_OK;
}
