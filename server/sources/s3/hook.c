#include "server/sources/s3/hook.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "server/base/json_build.h"
#include "server/base/text.h"
#include "server/sources/bucket.h"
#include "server/sources/list.h"
#include "server/sources/names.h"

#define BEARER "Bearer "
#define REVISION_DIGITS 32

/* What each form of event says of a new object. A text that it lacks is empty. */
struct creation {
    const char *bucket, *key, *version, *etag, *sequencer, *time;
    json_t *size; /* Optional. */
};

static const char *secret(const struct config *config)
{
    return config->s3_webhook_secret;
}

static const char *find_forgery(const struct hook_call *call)
{
    const char *given = call->header(call, "Authorization");
    if (!given || strncasecmp(given, BEARER, strlen(BEARER)) != 0)
        return "the request has no bearer token";
    if (!hook_secret_matches(given + strlen(BEARER), secret(call->config)))
        return "the bearer token is not s3_webhook_secret";
    return NULL;
}

static enum status malformed(struct error *err, const char *flaw)
{
    return error_set(err, STATUS_INVALID_REQUEST, "not an S3 event: %s", flaw);
}

/* False unless it decodes to a key: UTF-8 without a NUL, and not too long. */
static bool decode_form(const char *text, char key[NAME_MAX_BYTES + 1])
{
    size_t used = 0;
    for (; *text && used < NAME_MAX_BYTES; text++) {
        char c = *text == '+' ? ' ' : *text;
        if (c == '%') {
            if (!isxdigit((unsigned char)text[1]) || !isxdigit((unsigned char)text[2]))
                return false;
            c = (char)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
            text += 2;
        }
        key[used++] = c;
    }
    key[used] = '\0';
    return !*text && strlen(key) == used && text_is_utf8(key, used);
}

/* Of one length and one case, so that a listing has the revisions of a key in their order. */
static json_t *revision_of(const struct creation *creation)
{
    char arrival[REVISION_DIGITS + 1];
    const char *digits = creation->sequencer;
    if (!digits[0]) {
        /* Nanoseconds, which is what MinIO's sequencer counts. */
        snprintf(arrival, sizeof arrival, "%llx", (unsigned long long)record_now_ms() * 1000000);
        digits = arrival;
    }
    char revision[REVISION_DIGITS];
    size_t padding = REVISION_DIGITS - strlen(digits);
    for (size_t i = 0; i < REVISION_DIGITS; i++)
        revision[i] = (char)(i < padding ? '0' : toupper((unsigned char)digits[i - padding]));
    return json_stringn(revision, REVISION_DIGITS);
}

static enum status enqueue(struct hook_call *call, const struct creation *creation,
                           const char *name, const struct hook_rule *rule, struct error *err)
{
    /* "null" is S3's word for the version of an object in a bucket that keeps none. */
    bool has_version = creation->version[0] && strcmp(creation->version, "null") != 0;
    json_t *origin =
        json_pack("{ss ss ss sO* so}", "kind", source_s3.name, "bucket", creation->bucket, "key",
                  creation->key, "size", json_is_integer(creation->size) ? creation->size : NULL,
                  "revision", revision_of(creation));
    origin = with_text_if_any(origin, "version", has_version ? creation->version : NULL);
    origin = bucket_with_rule(origin, rule);
    json_t *key = creation->sequencer[0]
                      ? json_sprintf("s3\n%s\n%s", name, name_in(origin, "revision"))
                      : json_sprintf("s3\n%s\n%s\n%s\n%s", name, creation->version, creation->etag,
                                     creation->time);
    struct origin_job job = {.source = source_s3.name,
                             .key = json_string_value(key),
                             .name = name,
                             .origin = origin,
                             .options = rule->options};
    enum status status = origin && key ? hook_enqueue(call, &job, err) : error_no_memory(err);
    json_decref(origin);
    json_decref(key);
    return status;
}

static enum status take_creation(struct hook_call *call, const struct creation *creation,
                                 struct error *err)
{
    if (!name_is_bucket(creation->bucket, strlen(creation->bucket)))
        return malformed(err, "it has no valid bucket name");
    if (!creation->key[0])
        return malformed(err, "it has no object key");
    if (creation->sequencer[0] &&
        (!name_is_hex(creation->sequencer) || strlen(creation->sequencer) > REVISION_DIGITS))
        return malformed(err, "its sequencer is not a hexadecimal number of up to 32 digits");
    if (strlen(creation->version) > NAME_MAX_BYTES)
        return malformed(err, "its version is too long");
    if (bucket_is_ours(call->config, creation->bucket, creation->key))
        return hook_ignore(call, "the object lies under a rule's publish_to", err);
    if (!name_ends_with(creation->key, ".onnx"))
        return hook_ignore(call, "the key does not end in .onnx", err);
    if (!name_is_plain(creation->key))
        return hook_ignore(call, "the key is not a plain path", err);
    char name[2 * NAME_MAX_BYTES];
    snprintf(name, sizeof name, "%s/%s", creation->bucket, creation->key);
    const struct hook_rule *rule = hook_rules_find(call->config, source_s3.name, name);
    return rule ? enqueue(call, creation, name, rule, err)
                : hook_ignore(call, "no rule matches the object", err);
}

static enum status take_record(struct hook_call *call, const json_t *record, struct error *err)
{
    const char *event = name_in(record, "eventName");
    if (!event[0])
        return malformed(err, "a record has no eventName");
    if (strncmp(event, "s3:", strlen("s3:")) == 0)
        event += strlen("s3:");
    if (strncmp(event, "ObjectCreated:", strlen("ObjectCreated:")) != 0)
        return hook_ignore(call, "the event creates no object", err);
    const json_t *s3 = json_object_get(record, "s3");
    const json_t *object = json_object_get(s3, "object");
    char key[NAME_MAX_BYTES + 1];
    if (!decode_form(name_in(object, "key"), key))
        return malformed(err, "its key is not form-encoded UTF-8 of up to 1024 bytes");
    struct creation creation = {.bucket = name_in(json_object_get(s3, "bucket"), "name"),
                                .key = key,
                                .version = name_in(object, "versionId"),
                                .etag = name_in(object, "eTag"),
                                .sequencer = name_in(object, "sequencer"),
                                .time = name_in(record, "eventTime"),
                                .size = json_object_get(object, "size")};
    return take_creation(call, &creation, err);
}

static enum status take_eventbridge(struct hook_call *call, const json_t *event, struct error *err)
{
    if (strcmp(name_in(event, "detail-type"), "Object Created") != 0)
        return hook_ignore(call, "the event creates no object", err);
    const json_t *detail = json_object_get(event, "detail");
    const json_t *object = json_object_get(detail, "object");
    struct creation creation = {.bucket = name_in(json_object_get(detail, "bucket"), "name"),
                                .key = name_in(object, "key"),
                                .version = name_in(object, "version-id"),
                                .etag = name_in(object, "etag"),
                                .sequencer = name_in(object, "sequencer"),
                                .time = name_in(event, "time"),
                                .size = json_object_get(object, "size")};
    if (take_creation(call, &creation, err))
        return err->status;
    /* This form may or may not encode its key. The job of the wrong reading finds no object. */
    char decoded[NAME_MAX_BYTES + 1];
    if (!decode_form(creation.key, decoded) || strcmp(decoded, creation.key) == 0)
        return STATUS_OK;
    creation.key = decoded;
    return take_creation(call, &creation, err);
}

static enum status take(struct hook_call *call, const json_t *event, struct error *err)
{
    if (strcmp(name_in(event, "Event"), "s3:TestEvent") == 0)
        return hook_ignore(call, "the event is a test", err);
    if (strcmp(name_in(event, "source"), "aws.s3") == 0)
        return take_eventbridge(call, event, err);
    if (json_object_get(event, "TopicArn"))
        return malformed(err, "it is an SNS envelope; post the text of its Message instead");
    const json_t *records = json_object_get(event, "Records");
    if (!json_is_array(records))
        return malformed(err, "it has no Records");
    for (size_t i = 0; i < json_array_size(records); i++)
        if (take_record(call, json_array_get(records, i), err))
            return err->status;
    return STATUS_OK;
}

const struct hook s3_hook = {.secret = secret, .find_forgery = find_forgery, .take = take};
