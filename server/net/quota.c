#include "server/net/quota.h"

#include <stdlib.h>
#include <string.h>

#include "optimizer/base/clock.h"

/* So that one wrong header does not stop all requests until a restart. */
#define WAIT_MAX_S 3600

/* Of an item like "api";r=0;t=55. Negative if it has no such parameter. */
static int64_t parameter(const char *item, char name)
{
    for (item += strcspn(item, ";,"); *item == ';'; item += strcspn(item, ";,")) {
        item += 1 + strspn(item + 1, " ");
        if (item[0] == name && item[1] == '=')
            return strtoll(item + 2, NULL, 10);
    }
    return -1;
}

/* `r` requests remain, for the `t` seconds until the window ends. */
static int64_t asked_wait_s(const struct net_response *response)
{
    const char *header = net_header(response, "ratelimit");
    bool is_refused = response->http_status == 429;
    int64_t wait_s = is_refused ? response->retry_after_s : 0;
    for (const char *item = header; *item; item += strspn(item, ",")) {
        if (parameter(item, 'r') == 0 && parameter(item, 't') > wait_s)
            wait_s = parameter(item, 't');
        item += strcspn(item, ",");
    }
    return is_refused && wait_s == 0 ? parameter(header, 't') : wait_s;
}

void quota_note(struct net_quota *quota, const struct net_response *response)
{
    int64_t wait_s = asked_wait_s(response);
    if (wait_s <= 0)
        return;
    int64_t reopens_ms = monotonic_ms() + 1000 * (wait_s < WAIT_MAX_S ? wait_s : WAIT_MAX_S);
    int64_t known_ms = atomic_load(&quota->reopens_ms);
    while (known_ms < reopens_ms &&
           !atomic_compare_exchange_weak(&quota->reopens_ms, &known_ms, reopens_ms))
        continue;
}

int64_t quota_wait_ms(struct net_quota *quota)
{
    return atomic_load(&quota->reopens_ms) - monotonic_ms();
}
