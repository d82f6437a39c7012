#include "server/net/url.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define HOST_MAX_BYTES 255
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789.-_"
#define IPV6_CHARACTERS "[]abcdef0123456789.:"

static char *part_of(CURLU *parsed, CURLUPart which, unsigned flags)
{
    char *part = NULL;
    return curl_url_get(parsed, which, &part, flags) == CURLUE_OK ? part : NULL;
}

static bool has_part(CURLU *parsed, CURLUPart which)
{
    char *part = part_of(parsed, which, 0);
    bool is_there = part != NULL;
    curl_free(part);
    return is_there;
}

/* Any other host would be translated on its way to the resolver, after the check. */
static bool lower_plain_host(char *host)
{
    for (char *c = host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    size_t length = strspn(host, host[0] == '[' ? IPV6_CHARACTERS : NAME_CHARACTERS);
    return length > 0 && length <= HOST_MAX_BYTES && !host[length];
}

static bool find_origin(struct url *url)
{
    char *scheme = part_of(url->parsed, CURLUPART_SCHEME, 0);
    char *host = part_of(url->parsed, CURLUPART_HOST, 0);
    char *port = part_of(url->parsed, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
    bool is_web = scheme && (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0) && host &&
                  lower_plain_host(host) && !has_part(url->parsed, CURLUPART_ZONEID);
    if (is_web) {
        snprintf(url->origin, sizeof url->origin, "%s://%s%s%s", scheme, host, port ? ":" : "",
                 port ? port : "");
        url->authority = url->origin + strlen(scheme) + strlen("://");
    }
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    return is_web;
}

enum status url_init(struct url *url, const char *text, struct error *err)
{
    *url = (struct url){.parsed = curl_url()};
    if (!url->parsed)
        return error_no_memory(err);
    if (strlen(text) > URL_MAX_BYTES)
        return error_set(err, STATUS_OFF_LIMITS, "the URL is longer than %d bytes", URL_MAX_BYTES);
    /* Dot segments stay, or a key with "../" would name something outside its bucket. */
    if (curl_url_set(url->parsed, CURLUPART_URL, text, CURLU_PATH_AS_IS) || !find_origin(url))
        return error_set(err, STATUS_OFF_LIMITS, "the URL is not a well-formed http or https URL");
    url->path = part_of(url->parsed, CURLUPART_PATH, 0);
    if (!url->path)
        return error_no_memory(err);
    int room = (int)(sizeof url->label - 1 - strlen(url->origin));
    char *end = stpcpy(url->label, url->origin);
    snprintf(end, (size_t)room + 1, "%.*s", room, url->path);
    return STATUS_OK;
}

void url_fini(struct url *url)
{
    curl_url_cleanup(url->parsed);
    curl_free(url->path);
    *url = (struct url){0};
}

bool url_label_is_whole(const struct url *url)
{
    return !has_part(url->parsed, CURLUPART_QUERY) && !has_part(url->parsed, CURLUPART_USER) &&
           strlen(url->origin) + strlen(url->path) < sizeof url->label;
}

/* A wildcard is parsed with a letter in place of its star. */
static bool pattern_init(struct url *url, const char *pattern, bool *is_wildcard)
{
    char text[sizeof url->origin];
    struct error ignored;
    *url = (struct url){0};
    if (snprintf(text, sizeof text, "%s", pattern) >= (int)sizeof text)
        return false;
    char *star = strstr(text, "://*.");
    *is_wildcard = star != NULL;
    if (star)
        star[strlen("://")] = 'x';
    if (strpbrk(text, "@?#") || url_init(url, text, &ignored) || !url->path ||
        strcmp(url->path, "/") != 0)
        return false;
    /* "*.0.0.1" would cover addresses, which have no owner in common. */
    return !star || isalpha((unsigned char)strrchr(url->authority, '.')[1]);
}

bool url_is_origin_pattern(const char *pattern)
{
    struct url url;
    bool is_wildcard;
    bool is_valid = pattern_init(&url, pattern, &is_wildcard);
    url_fini(&url);
    return is_valid;
}

static bool is_subdomain(const struct url *url, const struct url *wildcard)
{
    const char *suffix = wildcard->authority + 1;
    size_t length = strlen(url->authority), suffix_length = strlen(suffix);
    return strncmp(url->origin, wildcard->origin, strlen("https")) == 0 && length > suffix_length &&
           strcmp(url->authority + length - suffix_length, suffix) == 0;
}

static bool covers(const char *pattern, const struct url *url)
{
    struct url allowed;
    bool is_wildcard;
    bool is_covered =
        pattern_init(&allowed, pattern, &is_wildcard) &&
        (is_wildcard ? is_subdomain(url, &allowed) : strcmp(url->origin, allowed.origin) == 0);
    url_fini(&allowed);
    return is_covered;
}

enum status url_check_allowed(const struct url *url, const struct config *config, struct error *err)
{
    for (size_t i = 0; i < config->allowed_origins.count; i++)
        if (covers(config->allowed_origins.items[i], url))
            return STATUS_OK;
    return error_set(err, STATUS_OFF_LIMITS, "%s is not in allowed_origins", url->origin);
}
