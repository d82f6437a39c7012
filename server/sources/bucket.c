#include "server/sources/bucket.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "server/base/json_build.h"
#include "server/net/s3/s3.h"
#include "server/sources/names.h"

#define SCHEME "s3://"

struct place {
    char bucket[NAME_MAX_BYTES + 1];
    char prefix[NAME_MAX_BYTES + 2]; /* Empty, or with a slash at its end. */
};

bool bucket_has_scheme(const char *publish_to)
{
    return strncmp(publish_to, SCHEME, strlen(SCHEME)) == 0;
}

enum status bucket_check_publish_to(const char *publish_to, struct error *err)
{
    if (!bucket_has_scheme(publish_to) || strcspn(publish_to + strlen(SCHEME), "/") == 0)
        return error_set(err, STATUS_INVALID_OPTION, "publish_to must be s3://BUCKET/PREFIX");
    return STATUS_OK;
}

static bool parse_place(const char *url, struct place *place)
{
    if (!url || !bucket_has_scheme(url) || strlen(url) > NAME_MAX_BYTES)
        return false;
    const char *bucket = url + strlen(SCHEME);
    size_t length = strcspn(bucket, "/");
    snprintf(place->bucket, sizeof place->bucket, "%.*s", (int)length, bucket);
    snprintf(place->prefix, sizeof place->prefix, "%s", bucket + length + (bucket[length] == '/'));
    if (!name_is_bucket(bucket, length))
        return false;
    size_t end = strlen(place->prefix);
    if (end == 0)
        return true;
    if (place->prefix[end - 1] == '/')
        place->prefix[--end] = '\0';
    bool is_plain = name_is_plain(place->prefix);
    memcpy(place->prefix + end, "/", 2);
    return is_plain;
}

static const char *find_flaw(const struct config *config, const struct hook_rule *rule)
{
    struct place place;
    if (!parse_place(rule->publish_to, &place))
        return "publish_to must be s3://BUCKET/PREFIX, without \"..\"";
    if (!config->s3_endpoint)
        return "publish_to needs s3_endpoint";
    return NULL;
}

enum status bucket_check_rules(const struct config *config, const char *hook, struct error *err)
{
    for (const struct hook_rule *rule = config->rules; rule; rule = rule->next) {
        if (!rule->publish_to || strcmp(rule->hook, hook) != 0)
            continue;
        const char *flaw = find_flaw(config, rule);
        if (flaw)
            return error_set(err, STATUS_INVALID_OPTION, "[rule %.64s]: %s", rule->name, flaw);
    }
    return STATUS_OK;
}

bool bucket_is_ours(const struct config *config, const char *bucket, const char *key)
{
    for (const struct hook_rule *rule = config->rules; rule; rule = rule->next) {
        struct place place;
        if (parse_place(rule->publish_to, &place) && strcmp(place.bucket, bucket) == 0 &&
            strncmp(key, place.prefix, strlen(place.prefix)) == 0)
            return true;
    }
    return false;
}

json_t *bucket_with_rule(json_t *origin, const struct hook_rule *rule)
{
    origin = with_member(origin, "rule", json_string(rule->name));
    if (rule->publish_to)
        origin = with_member(origin, "publish_to", json_string(rule->publish_to));
    if (rule->samples_artifact)
        origin = with_member(origin, "samples_artifact", json_string(rule->samples_artifact));
    if (rule->publish_unverified)
        origin = with_member(origin, "publish_unverified", json_true());
    return origin;
}

static enum status upload(struct origin_run *run, const char *bucket, const char *folder,
                          enum result_part part, struct error *err)
{
    static const char *const names[] = {[PART_OF_MODEL] = "model.onnx",
                                        [PART_OF_DATA] = DEFAULT_DATA_NAME,
                                        [PART_OF_REPORT] = "report.json"};
    char key[NAME_MAX_BYTES + sizeof DEFAULT_DATA_NAME];
    snprintf(key, sizeof key, "%s%s", folder, names[part]);
    int fd;
    if (origin_open_result(run, part, &fd, err))
        return err->status;
    if (fd < 0)
        return STATUS_OK;
    struct s3_object object = {
        .config = run->config, .cancel = &run->job->cancel, .bucket = bucket, .key = key};
    enum status status = origin_may_publish(run, err);
    if (!status)
        status = s3_upload(&object, fd, err);
    close(fd);
    return status;
}

enum status bucket_publish(struct origin_run *run, const char *model, const char *revision,
                           struct error *err)
{
    struct place place;
    const char *url = origin_text(run, "publish_to");
    if (!url[0])
        return STATUS_OK;
    if (!parse_place(url, &place))
        return error_set(err, STATUS_INVALID_OPTION, "%.300s is not s3://BUCKET/PREFIX", url);
    char folder[NAME_MAX_BYTES + 1 - (sizeof DEFAULT_DATA_NAME - 1)];
    if (snprintf(folder, sizeof folder, "%s%s/%s/%s/", place.prefix, origin_text(run, "kind"),
                 model, revision) >= (int)sizeof folder)
        return error_set(err, STATUS_LIMIT, "the result's key would be longer than %d bytes",
                         NAME_MAX_BYTES);
    /* The model goes last, so whoever sees it finds the rest. */
    if (upload(run, place.bucket, folder, PART_OF_DATA, err) ||
        upload(run, place.bucket, folder, PART_OF_REPORT, err) ||
        upload(run, place.bucket, folder, PART_OF_MODEL, err))
        return err->status;
    return origin_note(run, "published",
                       json_sprintf(SCHEME "%s/%smodel.onnx", place.bucket, folder), err);
}
