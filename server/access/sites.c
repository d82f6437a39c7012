#include "server/access/sites.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool is_listed(const struct text_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (strcmp(list->items[i], "*") == 0 || strcasecmp(list->items[i], text) == 0)
            return true;
    }
    return false;
}

/* Leaves out the port, and the brackets of an IPv6 address. */
static void copy_name(const char *host, char name[NI_MAXHOST])
{
    bool has_brackets = host[0] == '[';
    host += has_brackets;
    snprintf(name, NI_MAXHOST, "%.*s", (int)strcspn(host, has_brackets ? "]" : ":"), host);
}

static bool is_address(const char *name)
{
    struct in6_addr address;
    return inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

bool host_is_allowed(const struct config *config, const char *host)
{
    char name[NI_MAXHOST];
    char own_name[NI_MAXHOST];
    copy_name(host, name);
    copy_name(config->listen, own_name);
    return is_address(name) || strcasecmp(name, "localhost") == 0 ||
           strcasecmp(name, own_name) == 0 || is_listed(&config->allowed_hosts, name) ||
           is_listed(&config->allowed_hosts, host);
}

bool origin_is_listed(const struct config *config, const char *origin)
{
    return origin[0] && is_listed(&config->cors_origins, origin);
}

bool origin_is_own(const char *origin, const char *host)
{
    const char *separator = strstr(origin, "://");
    return host && separator && strcasecmp(separator + strlen("://"), host) == 0;
}
