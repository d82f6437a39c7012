#include "server/sources/mlflow/api.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <gnutls/gnutls.h>

#include "server/base/json_parse.h"
#include "server/base/json_print.h"
#include "server/sources/mlflow/refusal.h"

static bool print_field(const struct mlflow *mlflow, FILE *stream, char kind, const char *text)
{
    if (kind == 'b') {
        const char *base = mlflow->config->mlflow_url;
        size_t length = strlen(base);
        while (length && base[length - 1] == '/')
            length--;
        return fwrite(base, 1, length, stream) == length;
    }
    char *field = kind == 's' ? strdup(text) : net_escape(text, kind == 'p');
    bool is_printed = field && fputs(field, stream) >= 0;
    free(field);
    return is_printed;
}

char *mlflow_format(const struct mlflow *mlflow, const char *format, ...)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    bool is_whole = true;
    for (const char *at = format; *at && is_whole; at++) {
        if (*at != '%')
            is_whole = fputc(*at, stream) != EOF;
        else if (*++at == 'b')
            is_whole = print_field(mlflow, stream, *at, "");
        else
            is_whole = print_field(mlflow, stream, *at, va_arg(arguments, const char *));
    }
    va_end(arguments);
    if (fclose(stream) == 0 && is_whole)
        return text;
    free(text);
    return NULL;
}

static char *basic_authorization(const struct mlflow *mlflow)
{
    const char *password = mlflow->config->mlflow_password;
    char *pair =
        mlflow_format(mlflow, "%s:%s", mlflow->config->mlflow_username, password ? password : "");
    if (!pair)
        return NULL;
    gnutls_datum_t plain = {(unsigned char *)pair, (unsigned)strlen(pair)};
    gnutls_datum_t encoded = {0};
    char *line = NULL;
    if (gnutls_base64_encode2(&plain, &encoded) < 0 ||
        asprintf(&line, "Authorization: Basic %.*s", (int)encoded.size, encoded.data) < 0)
        line = NULL;
    gnutls_free(encoded.data);
    free(pair);
    return line;
}

/* Sends the request, as a download if there is an `fd`. */
static enum status exchange(struct mlflow *mlflow, struct net_request request,
                            uint64_t *budget_bytes, int *fd, json_t **reply, struct error *err)
{
    const struct config *config = mlflow->config;
    mlflow->http_status = 0;
    mlflow->error_code[0] = '\0';
    char *line = NULL;
    if (config->mlflow_token)
        line = mlflow_format(mlflow, "Authorization: Bearer %s", config->mlflow_token);
    else if (config->mlflow_username)
        line = basic_authorization(mlflow);
    if (!request.url || (!line && (config->mlflow_token || config->mlflow_username))) {
        free(line);
        return error_no_memory(err);
    }
    const char *credentials[] = {line, NULL};
    request.config = config;
    request.cancel = mlflow->cancel;
    request.home = config->mlflow_url;
    request.credentials = credentials;
    request.limit_ms = mlflow->limit_ms;
    request.is_single |= mlflow->limit_ms > 0;
    struct net_response response = {0};
    enum status status = fd ? net_download(&request, budget_bytes, fd, &response, err)
                            : net_call(&request, &response, err);
    json_t *json = NULL;
    /* A file that has arrived is no JSON, and nothing may fail once the caller has it. */
    bool has_json = response.body && (status || !fd);
    if (has_json && json_parse(response.body, response.size, 0, &json, NULL, err))
        status = err->status;
    else if (status)
        mlflow_quote_refusal(config, line, &response, json, err);
    mlflow->http_status = response.http_status;
    /* Credentials that have expired are the operator's to renew, and no fault of the version. */
    if (status == STATUS_UPSTREAM && response.http_status == 401)
        status = err->status = STATUS_UNREACHABLE;
    snprintf(mlflow->error_code, sizeof mlflow->error_code, "%s", mlflow_text(json, "error_code"));
    if (!status && reply && !json_is_object(json))
        status = error_set(err, STATUS_UPSTREAM, "the answer from mlflow_url is no JSON object");
    if (!status && reply)
        *reply = json_incref(json);
    json_decref(json);
    net_response_fini(&response);
    free(line);
    return status;
}

enum status mlflow_get(struct mlflow *mlflow, char *url, json_t **reply, struct error *err)
{
    enum status status = exchange(mlflow, (struct net_request){.url = url}, NULL, NULL, reply, err);
    free(url);
    return status;
}

static enum status send_json(struct mlflow *mlflow, const char *method, bool is_single, char *url,
                             json_t *body, json_t **reply, struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/json", NULL};
    char *text = json_text(body, JSON_COMPACT);
    struct net_request request = {.method = method,
                                  .url = text ? url : NULL,
                                  .headers = headers,
                                  .bytes = text,
                                  .size = text ? strlen(text) : 0,
                                  .is_single = is_single};
    enum status status = exchange(mlflow, request, NULL, NULL, reply, err);
    free(text);
    free(url);
    json_decref(body);
    return status;
}

enum status mlflow_send(struct mlflow *mlflow, const char *method, char *url, json_t *body,
                        json_t **reply, struct error *err)
{
    return send_json(mlflow, method, false, url, body, reply, err);
}

enum status mlflow_create(struct mlflow *mlflow, char *url, json_t *body, json_t **reply,
                          struct error *err)
{
    return send_json(mlflow, "POST", true, url, body, reply, err);
}

enum status mlflow_download(struct mlflow *mlflow, char *url, uint64_t *budget_bytes, int *fd,
                            struct error *err)
{
    enum status status =
        exchange(mlflow, (struct net_request){.url = url}, budget_bytes, fd, NULL, err);
    free(url);
    return status;
}

enum status mlflow_upload(struct mlflow *mlflow, char *url, int fd, uint64_t size,
                          struct error *err)
{
    static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};
    struct net_request request = {
        .method = "PUT", .url = url, .headers = headers, .has_file = true, .fd = fd, .size = size};
    enum status status = exchange(mlflow, request, NULL, NULL, NULL, err);
    free(url);
    return status;
}

bool mlflow_was_missing(const struct mlflow *mlflow)
{
    return strcmp(mlflow->error_code, "RESOURCE_DOES_NOT_EXIST") == 0;
}

bool mlflow_was_taken(const struct mlflow *mlflow)
{
    return strcmp(mlflow->error_code, "RESOURCE_ALREADY_EXISTS") == 0;
}

json_t *mlflow_member(const json_t *object, const char *path)
{
    for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
        char key[32];
        snprintf(key, sizeof key, "%.*s", (int)(dot - path), path);
        object = json_object_get(object, key);
    }
    return json_object_get(object, path);
}

const char *mlflow_text(const json_t *object, const char *path)
{
    const char *text = json_string_value(mlflow_member(object, path));
    return text ? text : "";
}

/* Protobuf's JSON may give a 64-bit number as a string. */
int64_t mlflow_number(const json_t *object, const char *path)
{
    const json_t *value = mlflow_member(object, path);
    return json_is_string(value) ? strtoll(json_string_value(value), NULL, 10)
                                 : json_integer_value(value);
}

const char *mlflow_tag(const json_t *object, const char *key)
{
    const json_t *tags = json_object_get(object, "tags");
    for (size_t i = 0; i < json_array_size(tags); i++) {
        if (strcmp(mlflow_text(json_array_get(tags, i), "key"), key) == 0)
            return mlflow_text(json_array_get(tags, i), "value");
    }
    return "";
}

const char *mlflow_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}
