#include "server/config/environment.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "server/base/system.h"
#include "server/config/aws.h"

#define PREFIX "ONNXFUSE_"
#define TYPO_EDITS_MAX 2

/*
 * The prefix is not ours alone: Kubernetes sets ONNXFUSE_PORT and more for a Service of that name.
 * So an unknown variable is an error only if it is a key with a slip, or without its last words.
 */
static const char *intended_name(const struct names *names, const char *typed)
{
    size_t index;
    if (names_nearest(names, typed, &index) <= TYPO_EDITS_MAX)
        return names->items[index];
    for (size_t i = 0; i < names->count && strchr(typed, '_'); i++) {
        if (strncasecmp(names->items[i], typed, strlen(typed)) == 0)
            return names->items[i];
    }
    return NULL;
}

static enum status refuse_typo(const char *variable, const char *intended, struct error *err)
{
    char upper[64] = "";
    for (size_t i = 0; intended[i] && i + 1 < sizeof upper; i++)
        upper[i] = (char)toupper((unsigned char)intended[i]);
    return error_set(err, STATUS_INVALID_OPTION, "unknown variable %s; did you mean " PREFIX "%s?",
                     variable, upper);
}

/* A secret that was made with `echo` ends in a newline, and docker's --env-file keeps quotes. */
const char *environment_bare(const char *value, size_t *length)
{
    size_t end = strlen(value);
    while (end > 0 && isspace((unsigned char)value[end - 1]))
        end--;
    bool is_quoted =
        end >= 2 && (value[0] == '"' || value[0] == '\'') && value[end - 1] == value[0];
    *length = is_quoted ? end - 2 : end;
    return value + is_quoted;
}

static enum status set_trimmed(struct settings *settings, size_t row, const char *value,
                               struct error *err)
{
    size_t length;
    value = environment_bare(value, &length);
    char *trimmed = strndup(value, length);
    if (!trimmed)
        return error_no_memory(err);
    enum status status = settings_set(settings, row, trimmed, SOURCE_ENVIRONMENT, err);
    free(trimmed);
    return status;
}

static enum status read_variable(struct settings *settings, const char *variable, const char *value,
                                 struct error *err)
{
    struct names names = key_names();
    names_add(&names, "config");
    const char *typed = variable + strlen(PREFIX);
    size_t row;
    if (names_nearest(&names, typed, &row) > 0) {
        const char *intended = intended_name(&names, typed);
        return intended ? refuse_typo(variable, intended, err) : STATUS_OK;
    }
    if (row < key_count() && set_trimmed(settings, row, value, err))
        return error_at(err, variable);
    return STATUS_OK;
}

enum status settings_read_environment(struct settings *settings, struct error *err)
{
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0 || !equals || !equals[1])
            continue;
        char variable[80];
        snprintf(variable, sizeof variable, "%.*s", (int)(equals - *entry), *entry);
        if (read_variable(settings, variable, equals + 1, err))
            return err->status;
    }
    return settings_derive_from_aws(settings, err);
}

const char *environment_config_path(void)
{
    const char *path = getenv(PREFIX "CONFIG");
    return path && *path ? path : NULL;
}
