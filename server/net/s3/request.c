#include "server/net/s3/request.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <gnutls/crypto.h>

#include "server/base/hex.h"
#include "server/net/reason.h"
#include "server/net/s3/credentials.h"
#include "server/net/s3/xml.h"
#include "server/net/url.h"

#define DIGEST_BYTES 32
#define HEX_SIZE (2 * DIGEST_BYTES + 1)
#define SIGNED_HEADERS "host;x-amz-content-sha256;x-amz-date"
#define TOKEN_HEADER "x-amz-security-token"

/* What a request is sent with. */
struct envelope {
    const struct s3_request *request;
    struct s3_credentials credentials;
    char *url;
    char time[sizeof "20000101T000000Z"], day[sizeof "20000101"];
    char payload[HEX_SIZE];
    char *lines[5];
};

static PRINTF_LIKE(2) bool print_new(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    if (vasprintf(text, format, args) < 0)
        *text = NULL;
    va_end(args);
    return *text != NULL;
}

static bool put_escaped(FILE *stream, const char *text, bool keeps_slashes)
{
    char *escaped = net_escape(text, keeps_slashes);
    bool is_put = escaped && fputs(escaped, stream) >= 0;
    free(escaped);
    return is_put;
}

static bool write_url(const struct s3_request *request, char **url)
{
    const struct s3_object *object = request->object;
    const char *endpoint = object->config->s3_endpoint;
    size_t size, length = strlen(endpoint);
    FILE *stream = open_memstream(url, &size);
    if (!stream)
        return false;
    fprintf(stream, "%.*s/", (int)length - (endpoint[length - 1] == '/'), endpoint);
    bool is_whole = put_escaped(stream, object->bucket, false);
    if (!request->is_for_bucket) {
        fputc('/', stream);
        is_whole &= put_escaped(stream, object->key, true);
    }
    char separator = '?';
    for (size_t i = 0; i < COUNT_OF(request->query); i++) {
        if (!request->query[i].value)
            continue;
        fprintf(stream, "%c%s=", separator, request->query[i].name);
        is_whole &= put_escaped(stream, request->query[i].value, false);
        separator = '&';
    }
    return fclose(stream) == 0 && is_whole;
}

static void to_hex(const unsigned char *digest, char *hex)
{
    hex_spell(digest, DIGEST_BYTES, hex);
}

static bool hash_to_hex(const void *bytes, size_t size, char *hex)
{
    unsigned char digest[DIGEST_BYTES];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, size ? bytes : "", size, digest))
        return false;
    to_hex(digest, hex);
    return true;
}

/* Each step is signed with the result of the one before, and the first with the secret. */
static bool sign(const struct envelope *envelope, const char *message, char *hex)
{
    const struct config *config = envelope->request->object->config;
    const char *day = envelope->day;
    const char *steps[] = {config->s3_region, "s3", "aws4_request", message};
    unsigned char key[DIGEST_BYTES], mac[DIGEST_BYTES];
    char *secret;
    bool is_signed =
        print_new(&secret, "AWS4%s", envelope->credentials.secret_key) &&
        !gnutls_hmac_fast(GNUTLS_MAC_SHA256, secret, strlen(secret), day, strlen(day), mac);
    free(secret);
    for (size_t i = 0; is_signed && i < COUNT_OF(steps); i++) {
        memcpy(key, mac, sizeof key);
        is_signed =
            !gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof key, steps[i], strlen(steps[i]), mac);
    }
    if (is_signed)
        to_hex(mac, hex);
    return is_signed;
}

/*
 * CURLOPT_AWS_SIGV4 cannot replace this on the systems that we support. libcurl 7.81 (Ubuntu 22.04)
 * does not sign x-amz-content-sha256, 7.88 (Debian 12) signs the Expect header that we tell it to
 * leave out, and 8.14 (Debian 13) refuses to sign with CURLOPT_PATH_AS_IS.
 */
static bool authorize(const struct s3_request *request, const struct url *url,
                      struct envelope *envelope)
{
    const struct config *config = request->object->config;
    const char *query = strchr(envelope->url, '?');
    char *canonical = NULL, *scope = NULL, *message = NULL, hash[HEX_SIZE], signature[HEX_SIZE];
    const char *token = envelope->credentials.token;
    const char *names = *token ? SIGNED_HEADERS ";" TOKEN_HEADER : SIGNED_HEADERS;
    bool is_signed =
        print_new(&canonical,
                  "%s\n%s\n%s\nhost:%s\nx-amz-content-sha256:%s\nx-amz-date:%s%s%s\n\n%s\n%s",
                  request->http.method, url->path, query ? query + 1 : "", url->authority,
                  envelope->payload, envelope->time, *token ? "\n" TOKEN_HEADER ":" : "", token,
                  names, envelope->payload) &&
        hash_to_hex(canonical, strlen(canonical), hash) &&
        print_new(&scope, "%s/%s/s3/aws4_request", envelope->day, config->s3_region) &&
        print_new(&message, "AWS4-HMAC-SHA256\n%s\n%s\n%s", envelope->time, scope, hash) &&
        sign(envelope, message, signature) &&
        print_new(
            &envelope->lines[0],
            "Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
            envelope->credentials.access_key, scope, names, signature) &&
        print_new(&envelope->lines[1], "x-amz-content-sha256: %s", envelope->payload) &&
        print_new(&envelope->lines[2], "x-amz-date: %s", envelope->time) &&
        (!*token || print_new(&envelope->lines[3], TOKEN_HEADER ": %s", token));
    free(canonical);
    free(scope);
    free(message);
    return is_signed;
}

static void drop_lines(struct envelope *envelope)
{
    for (size_t i = 0; i < COUNT_OF(envelope->lines); i++) {
        free(envelope->lines[i]);
        envelope->lines[i] = NULL;
    }
}

/* For each try, since a long download outlasts both a signature and temporary credentials. */
static enum status seal(void *context, struct error *err)
{
    struct envelope *envelope = context;
    const struct s3_request *request = envelope->request;
    drop_lines(envelope);
    if (s3_credentials_get(request->object->config, request->object->cancel, &envelope->credentials,
                           err))
        return err->status;
    if (!envelope->credentials.access_key[0])
        return STATUS_OK;
    struct tm now;
    gmtime_r(&(time_t){time(NULL)}, &now);
    strftime(envelope->time, sizeof envelope->time, "%Y%m%dT%H%M%SZ", &now);
    strftime(envelope->day, sizeof envelope->day, "%Y%m%d", &now);
    /* Hashing a file would take longer than optimizing it did. */
    if (request->http.has_file)
        snprintf(envelope->payload, sizeof envelope->payload, "UNSIGNED-PAYLOAD");
    else if (!hash_to_hex(request->http.bytes, request->http.size, envelope->payload))
        return error_no_memory(err);
    struct url url;
    enum status status = url_init(&url, envelope->url, err);
    if (!status && !authorize(request, &url, envelope))
        status = error_no_memory(err);
    url_fini(&url);
    return status;
}

/* S3 can fail a POST after it has sent the 200, and then says so in the body. */
static enum status judge(struct s3_request *request, const struct s3_credentials *credentials,
                         enum status status, struct error *err)
{
    if (!status && strcmp(request->http.method, "POST") != 0)
        return STATUS_OK;
    json_t *document;
    if (s3_xml_parse(&request->response, "Error", &document, err))
        return err->status;
    if (!document)
        return status;
    if (!status)
        status = error_set(err, STATUS_UNREACHABLE, "S3 failed the upload of %.300s",
                           request->object->key);
    snprintf(request->code, sizeof request->code, "%s", s3_xml_text(document, "Code"));
    const char *secrets[] = {credentials->access_key, credentials->secret_key, credentials->token};
    reason_add(err, request->code, s3_xml_text(document, "Message"), secrets, COUNT_OF(secrets));
    json_decref(document);
    return status;
}

static enum status send_once(struct s3_request *request, struct envelope *envelope,
                             struct error *err)
{
    net_response_fini(&request->response);
    request->code[0] = '\0';
    struct net_request http = request->http;
    http.config = request->object->config;
    http.cancel = request->object->cancel;
    http.url = envelope->url;
    http.home = http.config->s3_endpoint;
    http.credentials = (const char *const *)envelope->lines;
    http.authorize = seal;
    http.context = envelope;
    enum status status = request->budget_bytes ? net_download(&http, request->budget_bytes,
                                                              &request->fd, &request->response, err)
                                               : net_call(&http, &request->response, err);
    return judge(request, &envelope->credentials, status, err);
}

static bool deserves_second_try(const struct s3_request *request, const struct envelope *envelope)
{
    static const char *const stale[] = {"ExpiredToken", "InvalidToken", "TokenRefreshRequired",
                                        "InvalidAccessKeyId", "InvalidTokenId"};
    for (size_t i = 0; i < COUNT_OF(stale); i++)
        if (strcmp(request->code, stale[i]) == 0)
            return s3_credentials_drop(request->object->config, &envelope->credentials);
    return strcmp(request->code, "RequestTimeTooSkewed") == 0 ||
           strcmp(request->code, "RequestTimeout") == 0;
}

enum status s3_send(struct s3_request *request, struct error *err)
{
    const struct s3_object *object = request->object;
    request->fd = -1;
    if (!object->config->s3_endpoint)
        return error_set(err, STATUS_INVALID_OPTION, "s3_endpoint is not set");
    /* Without a key, the same request would be about the whole bucket. */
    if (!*object->bucket || (!request->is_for_bucket && !*object->key))
        return error_set(err, STATUS_INVALID_REQUEST, "an S3 object needs a bucket and a key");
    struct envelope envelope = {.request = request};
    enum status status = write_url(request, &envelope.url) ? send_once(request, &envelope, err)
                                                           : error_no_memory(err);
    if (status && deserves_second_try(request, &envelope))
        status = send_once(request, &envelope, err);
    drop_lines(&envelope);
    free(envelope.url);
    return status;
}
