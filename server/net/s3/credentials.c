#include "server/net/s3/credentials.h"

#include <pthread.h>
#include <string.h>
#include <time.h>

#include "optimizer/base/clock.h"
#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/net/s3/issuer.h"

#define MARGIN_MS (INT64_C(10) * 60 * 1000)
#define GAP_MIN_MS 1000
#define GAP_MAX_MS 30000
#define TRY_LIMIT_MS 10000
#define NAP_MS 20

/* Expiry is by the calendar, whose clock also runs while the machine is suspended. */
static struct {
    pthread_mutex_t mutex;
    struct s3_credentials credentials;
    int64_t expires_ms, renews_ms;
    bool is_renewing;
    struct error failure; /* Of the last renewal. Those who waited for it share it, */
    int64_t quiet_ms;     /* until this monotonic time. */
} shared = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static int64_t calendar_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool is_kind(const struct config *config, const char *kind)
{
    return strcmp(config->s3_credentials, kind) == 0;
}

static bool is_issued(const struct config *config)
{
    return is_kind(config, "web_identity") || is_kind(config, "container");
}

static bool copy_line(char *target, size_t size, const char *text)
{
    return (size_t)snprintf(target, size, "%s", text) < size && !strpbrk(text, "\r\n");
}

bool s3_credentials_fill(struct s3_credentials *credentials, const char *access_key,
                         const char *secret_key, const char *token)
{
    return *access_key && *secret_key &&
           copy_line(credentials->access_key, sizeof credentials->access_key, access_key) &&
           copy_line(credentials->secret_key, sizeof credentials->secret_key, secret_key) &&
           copy_line(credentials->token, sizeof credentials->token, token);
}

static enum status get_configured(const struct config *config, struct s3_credentials *credentials,
                                  struct error *err)
{
    const char *token = config->s3_session_token;
    *credentials = (struct s3_credentials){0};
    if (!config->s3_access_key && !config->s3_secret_key && !token)
        return STATUS_OK;
    if (!config->s3_access_key || !config->s3_secret_key)
        return error_set(err, STATUS_INVALID_OPTION,
                         "S3's credentials need both s3_access_key and s3_secret_key");
    if (!s3_credentials_fill(credentials, config->s3_access_key, config->s3_secret_key,
                             token ? token : ""))
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_access_key, s3_secret_key or s3_session_token is too long, or has a "
                         "line break");
    return STATUS_OK;
}

enum status s3_credentials_check_settings(const struct config *config, struct error *err)
{
    bool has_keys = config->s3_access_key || config->s3_secret_key || config->s3_session_token;
    if (!is_issued(config) && !is_kind(config, "keys") && !is_kind(config, "none"))
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials takes keys, web_identity, container or none");
    if (has_keys && !is_kind(config, "keys"))
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials = %s takes no s3_access_key, s3_secret_key or "
                         "s3_session_token",
                         config->s3_credentials);
    if (is_issued(config))
        return issuer_check_settings(config, err);
    if (config->s3_credentials_url || config->s3_role_arn || config->s3_identity_file ||
        config->s3_identity_token)
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials_url, s3_role_arn, s3_identity_file and s3_identity_token "
                         "need s3_credentials = web_identity or container");
    struct s3_credentials credentials;
    return config->s3_endpoint ? get_configured(config, &credentials, err) : STATUS_OK;
}

static int64_t within(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static void keep(const struct s3_credentials *fresh, int64_t expires_ms)
{
    /* If our clock says that they have expired already, S3 is the one to judge. */
    int64_t now_ms = calendar_ms();
    int64_t life_ms = within(expires_ms - now_ms, GAP_MIN_MS, INT64_MAX);
    shared.credentials = *fresh;
    shared.expires_ms = now_ms + life_ms;
    shared.renews_ms = shared.expires_ms - within(life_ms / 2, 0, MARGIN_MS);
}

static void note_failure(const struct error *cause)
{
    int64_t now_ms = calendar_ms();
    error_set(&shared.failure, STATUS_UNREACHABLE, "cannot get credentials for S3: %s",
              cause->message);
    shared.quiet_ms = monotonic_ms() + GAP_MIN_MS;
    shared.renews_ms = now_ms + within((shared.expires_ms - now_ms) / 4, GAP_MIN_MS, GAP_MAX_MS);
}

/* Lets go of the mutex while it asks. It fails only if it is cancelled. */
static enum status renew(struct net_request request, struct error *err)
{
    /* While the old ones still serve, a request should not wait for retries. */
    request.is_single = calendar_ms() < shared.expires_ms;
    request.limit_ms = TRY_LIMIT_MS;
    shared.is_renewing = true;
    pthread_mutex_unlock(&shared.mutex);
    struct s3_credentials fresh;
    int64_t expires_ms = 0;
    struct error cause;
    enum status status = issuer_ask(request, &fresh, &expires_ms, &cause);
    if (status && status != STATUS_CANCELLED)
        log_event(LOG_LEVEL_ERROR, "credentials_not_renewed",
                  json_pack("{so}", "error", text_to_json(cause.message)));
    pthread_mutex_lock(&shared.mutex);
    shared.is_renewing = false;
    if (status == STATUS_CANCELLED) {
        *err = cause;
        return status;
    }
    if (status)
        note_failure(&cause);
    else
        keep(&fresh, expires_ms);
    return STATUS_OK;
}

static enum status await_valid(const struct net_request *request, struct error *err)
{
    enum status status = STATUS_OK;
    while (!status) {
        int64_t now_ms = calendar_ms();
        if (now_ms < shared.expires_ms && (now_ms < shared.renews_ms || shared.is_renewing))
            return STATUS_OK;
        if (now_ms >= shared.expires_ms && monotonic_ms() < shared.quiet_ms) {
            *err = shared.failure;
            return err->status;
        }
        if (shared.is_renewing) {
            pthread_mutex_unlock(&shared.mutex);
            status = net_pause(NAP_MS, request, err);
            pthread_mutex_lock(&shared.mutex);
        } else {
            status = renew(*request, err);
        }
    }
    return status;
}

enum status s3_credentials_get(const struct config *config, const atomic_bool *cancel,
                               struct s3_credentials *credentials, struct error *err)
{
    if (!is_issued(config))
        return get_configured(config, credentials, err);
    pthread_mutex_lock(&shared.mutex);
    enum status status =
        await_valid(&(struct net_request){.config = config, .cancel = cancel}, err);
    if (!status)
        *credentials = shared.credentials;
    pthread_mutex_unlock(&shared.mutex);
    return status;
}

bool s3_credentials_drop(const struct config *config, const struct s3_credentials *refused)
{
    pthread_mutex_lock(&shared.mutex);
    if (strcmp(shared.credentials.access_key, refused->access_key) == 0)
        shared.expires_ms = 0;
    pthread_mutex_unlock(&shared.mutex);
    return is_issued(config);
}
