#include "server/net/s3/issuer.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/files.h"
#include "server/base/json_parse.h"
#include "server/net/reason.h"
#include "server/net/s3/xml.h"
#include "server/net/url.h"

#define IDENTITY_MAX_BYTES 20000 /* The most that STS takes. */

static bool is_container(const struct config *config)
{
    return strcmp(config->s3_credentials, "container") == 0;
}

/* Where AWS's own clients accept plain HTTP: loopback, and the agents of ECS and EKS. */
static bool is_local(const struct url *url)
{
    static const char *const hosts[] = {"localhost", "[::1]", "169.254.170.2", "169.254.170.23",
                                        "[fd00:ec2::23]"};
    char host[sizeof url->origin];
    const char *authority = url->authority;
    size_t length = authority[0] == '[' ? strcspn(authority, "]") + 1 : strcspn(authority, ":");
    snprintf(host, sizeof host, "%.*s", (int)length, authority);
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (strcmp(host, hosts[i]) == 0)
            return true;
    unsigned char address[4];
    return inet_pton(AF_INET, host, address) == 1 && address[0] == 127;
}

/* Read for each request, as Kubernetes replaces the file before its token expires. */
static enum status read_identity(const struct config *config,
                                 char identity[static IDENTITY_MAX_BYTES + 1], struct error *err)
{
    const char *path = config->s3_identity_file;
    if (!path) {
        const char *token = config->s3_identity_token;
        snprintf(identity, IDENTITY_MAX_BYTES + 1, "%s", token ? token : "");
        return STATUS_OK;
    }
    identity[0] = '\0';
    FILE *file = fopen(path, "re");
    if (!file)
        return file_error(err, "read s3_identity_file", path);
    size_t length = fread(identity, 1, IDENTITY_MAX_BYTES + 1, file);
    fclose(file);
    while (length > 0 && length <= IDENTITY_MAX_BYTES &&
           isspace((unsigned char)identity[length - 1]))
        length--;
    if (length == 0 || length > IDENTITY_MAX_BYTES)
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_identity_file must hold a token of up to %d bytes",
                         IDENTITY_MAX_BYTES);
    identity[length] = '\0';
    return STATUS_OK;
}

enum status issuer_check_settings(const struct config *config, struct error *err)
{
    if (!config->s3_credentials_url)
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials = %s needs s3_credentials_url, "
                         "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI or "
                         "AWS_CONTAINER_CREDENTIALS_FULL_URI",
                         config->s3_credentials);
    if (!is_container(config) &&
        (!config->s3_role_arn || (!config->s3_identity_file && !config->s3_identity_token)))
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials = web_identity needs s3_role_arn and s3_identity_file, or "
                         "AWS_ROLE_ARN and AWS_WEB_IDENTITY_TOKEN_FILE");
    struct url url;
    bool is_valid = !url_init(&url, config->s3_credentials_url, err);
    bool is_exposed = is_valid && is_container(config) &&
                      strncmp(url.origin, "https", strlen("https")) != 0 && !is_local(&url);
    url_fini(&url);
    if (!is_valid)
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials_url must be an http or https URL");
    if (is_exposed)
        return error_set(err, STATUS_INVALID_OPTION,
                         "s3_credentials_url must be https, unless it is on loopback or is the "
                         "agent of ECS or EKS");
    char identity[IDENTITY_MAX_BYTES + 1];
    return read_identity(config, identity, err);
}

/* `answer` has the members of the credentials or of a failure, or is NULL. */
static enum status ask_sts(struct net_request request, const char *identity, json_t **answer,
                           struct error *err)
{
    char *role = net_escape(request.config->s3_role_arn, false);
    char *session = net_escape(request.config->s3_role_session, false);
    char *token = net_escape(identity, false);
    json_t *form = role && session && token
                       ? json_sprintf("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&"
                                      "RoleArn=%s&RoleSessionName=%s&WebIdentityToken=%s",
                                      role, session, token)
                       : NULL;
    free(role);
    free(session);
    free(token);
    if (!form)
        return error_no_memory(err);
    const char *headers[] = {"Content-Type: application/x-www-form-urlencoded", NULL};
    request.method = "POST";
    request.headers = headers;
    request.bytes = json_string_value(form);
    request.size = json_string_length(form);
    struct net_response response;
    enum status status = net_call(&request, &response, err);
    if (s3_xml_find(&response, status ? "Error" : "Credentials", answer, err))
        status = err->status;
    net_response_fini(&response);
    json_decref(form);
    return status;
}

static enum status ask_agent(struct net_request request, const char *identity, json_t **answer,
                             struct error *err)
{
    char line[sizeof "Authorization: " + IDENTITY_MAX_BYTES];
    snprintf(line, sizeof line, "Authorization: %s", identity);
    const char *credentials[] = {*identity ? line : NULL, NULL};
    request.credentials = credentials;
    request.is_direct = true;
    struct net_response response;
    enum status status = net_call(&request, &response, err);
    if (response.body && json_parse(response.body, response.size, 0, answer, NULL, err))
        status = err->status;
    net_response_fini(&response);
    return status;
}

static const char *either(const json_t *answer, const char *name, const char *other_name)
{
    const char *text = s3_xml_text(answer, name);
    return *text ? text : s3_xml_text(answer, other_name);
}

enum status issuer_ask(struct net_request request, struct s3_credentials *credentials,
                       int64_t *expires_ms, struct error *err)
{
    const struct config *config = request.config;
    char identity[IDENTITY_MAX_BYTES + 1];
    if (read_identity(config, identity, err))
        return err->status;
    request.url = request.home = config->s3_credentials_url;
    request.is_private = true; /* On ECS, whoever knows the path gets the credentials. */
    json_t *answer = NULL;
    enum status status =
        (is_container(config) ? ask_agent : ask_sts)(request, identity, &answer, err);
    if (status)
        reason_add(err, either(answer, "Code", "code"), either(answer, "Message", "message"),
                   (const char *const[]){identity}, 1);
    else if (!s3_credentials_fill(credentials, s3_xml_text(answer, "AccessKeyId"),
                                  s3_xml_text(answer, "SecretAccessKey"),
                                  either(answer, "SessionToken", "Token")) ||
             !s3_parse_time(s3_xml_text(answer, "Expiration"), expires_ms))
        status = error_set(err, STATUS_UPSTREAM,
                           "the answer of s3_credentials_url lacks usable keys or their expiry");
    json_decref(answer);
    return status;
}
