#include "server/config/aws.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/config/environment.h"

#define CONTAINER_AGENT "http://169.254.170.2"

struct variable {
    const char *credentials; /* The value of s3_credentials that it is for, or NULL for any. */
    const char *key, *name;
};

/* Of two for one key, the first wins. */
static const struct variable variables[] = {
    {NULL, "s3_region", "AWS_REGION"},
    {NULL, "s3_region", "AWS_DEFAULT_REGION"},
    {NULL, "s3_endpoint", "AWS_ENDPOINT_URL_S3"},
    {NULL, "s3_endpoint", "AWS_ENDPOINT_URL"},
    {"keys", "s3_access_key", "AWS_ACCESS_KEY_ID"},
    {"keys", "s3_secret_key", "AWS_SECRET_ACCESS_KEY"},
    {"keys", "s3_session_token", "AWS_SESSION_TOKEN"},
    {"web_identity", "s3_role_arn", "AWS_ROLE_ARN"},
    {"web_identity", "s3_role_session", "AWS_ROLE_SESSION_NAME"},
    {"web_identity", "s3_identity_file", "AWS_WEB_IDENTITY_TOKEN_FILE"},
    {"web_identity", "s3_credentials_url", "AWS_ENDPOINT_URL_STS"},
    {"web_identity", "s3_credentials_url", "AWS_ENDPOINT_URL"},
    {"container", "s3_credentials_url", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"},
    {"container", "s3_credentials_url", "AWS_CONTAINER_CREDENTIALS_FULL_URI"},
    {"container", "s3_identity_file", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
    {"container", "s3_identity_token", "AWS_CONTAINER_AUTHORIZATION_TOKEN"},
};

static size_t row_of(const char *name)
{
    size_t row = 0;
    while (strcmp(key_at(row)->name, name) != 0)
        row++;
    return row;
}

/* Takes the text. NULL brings back the default. */
static void hold(struct settings *settings, size_t row, char *text, enum setting_source source)
{
    const struct key *key = key_at(row);
    free(settings->held[row].text);
    settings->held[row] = (struct held_value){.source = source, .text = text};
    *(const char **)key_member(key, &settings->config) = text ? text : key->default_text;
}

static enum status derive(struct settings *settings, const char *key, const char *start,
                          const char *value, const char *end, struct error *err)
{
    size_t row = row_of(key), length;
    value = environment_bare(value, &length);
    if (length == 0 || settings->held[row].source != SOURCE_DEFAULT)
        return STATUS_OK;
    char *text;
    if (asprintf(&text, "%s%.*s%s", start, (int)length, value, end) < 0)
        return error_no_memory(err);
    hold(settings, row, text, SOURCE_AWS);
    return STATUS_OK;
}

static enum status read_variable(struct settings *settings, const struct variable *variable,
                                 struct error *err)
{
    const char *value = getenv(variable->name);
    if (!value || (variable->credentials &&
                   strcmp(variable->credentials, settings->config.s3_credentials) != 0))
        return STATUS_OK;
    /* Without the slash, the value could go on to name another host. */
    const char *agent =
        *environment_bare(value, &(size_t){0}) == '/' ? CONTAINER_AGENT : CONTAINER_AGENT "/";
    bool is_relative = strstr(variable->name, "_RELATIVE_URI") != NULL;
    return derive(settings, variable->key, is_relative ? agent : "", value, "", err);
}

enum status settings_derive_from_aws(struct settings *settings, struct error *err)
{
    const struct config *config = &settings->config;
    for (size_t row = 0; row < key_count(); row++)
        if (settings->held[row].source == SOURCE_AWS)
            hold(settings, row, NULL, SOURCE_DEFAULT);
    /* Keys of our own may be for another service than the one that the variables describe. */
    if (config->s3_access_key || config->s3_secret_key || config->s3_session_token)
        return STATUS_OK;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (read_variable(settings, &variables[i], err))
            return err->status;
    if (strcmp(config->s3_credentials, "web_identity") != 0)
        return STATUS_OK;
    bool is_in_china = strncmp(config->s3_region, "cn-", strlen("cn-")) == 0;
    return derive(settings, "s3_credentials_url", "https://sts.", config->s3_region,
                  is_in_china ? ".amazonaws.com.cn" : ".amazonaws.com", err);
}
