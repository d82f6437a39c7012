#include "server/sources/refusal.h"

#include <string.h>

#include "server/base/json_parse.h"
#include "server/base/json_read.h"

#define QUOTE_SIZE_BYTES 300

/* MLflow has a `message`, the Hub an `error` and a header, and what stands before them has text. */
static const char *words_of(const struct net_response *response, const json_t *json)
{
    bool is_text = response->body && !json &&
                   !strncmp(text_in(response->headers, "content-type"), "text/plain", 10);
    const char *const places[] = {text_in(json, "message"), text_in(json, "error"),
                                  text_in(response->headers, "x-error-message"),
                                  is_text ? response->body : ""};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        if (*places[i])
            return places[i];
    }
    return "";
}

static void put_on_one_line(const char *words, char quote[QUOTE_SIZE_BYTES])
{
    size_t used = 0;
    for (; *words && used < QUOTE_SIZE_BYTES - 1; words++) {
        if ((unsigned char)*words > ' ')
            quote[used++] = *words;
        else if (used && quote[used - 1] != ' ')
            quote[used++] = ' ';
    }
    quote[used - (used && quote[used - 1] == ' ')] = '\0';
}

void refusal_quote(const struct net_response *response, struct error *err)
{
    json_t *json = NULL;
    struct error ignored;
    if (response->http_status < 400 ||
        (response->body && json_parse(response->body, response->size, 0, &json, NULL, &ignored)))
        return;
    char quote[QUOTE_SIZE_BYTES];
    put_on_one_line(words_of(response, json), quote);
    json_decref(json);
    if (!*quote)
        return;
    struct error cause = *err;
    size_t length = strlen(cause.message);
    size_t room = sizeof cause.message - sizeof ": " - strlen(quote);
    /* A long URL gives up its middle, as the status comes after it. */
    size_t half = (room - strlen("...")) / 2;
    if (length <= room)
        error_set(err, cause.status, "%s: %s", cause.message, quote);
    else
        error_set(err, cause.status, "%.*s...%s: %s", (int)half, cause.message,
                  cause.message + length - half, quote);
}
