#include "server/net/s3/xml.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <expat.h>

#define TEXT_MAX_BYTES 16384
#define DEPTH_MAX 16
#define ENTRIES_MAX 10000 /* A page has 1,000. */

struct reader {
    XML_Parser parser;
    const char *root;
    json_t *document, *contents, *entry;
    int depth; /* Within the root, and 0 outside it. */
    bool is_nested, has_root, lacks_memory;
    size_t length;
    char text[TEXT_MAX_BYTES];
};

static void refuse(struct reader *reader)
{
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, const char **attributes)
{
    struct reader *reader = context;
    (void)attributes;
    reader->length = 0;
    if (reader->depth == 0 && reader->is_nested &&
        (reader->has_root || strcmp(name, reader->root) != 0))
        return;
    reader->has_root = true;
    reader->depth++;
    if (reader->depth > DEPTH_MAX || (reader->depth == 1 && strcmp(name, reader->root) != 0))
        refuse(reader);
    if (reader->depth != 2 || strcmp(name, "Contents") != 0)
        return;
    reader->entry = json_object();
    reader->lacks_memory |= json_array_append_new(reader->contents, reader->entry) != 0;
    if (reader->lacks_memory || json_array_size(reader->contents) > ENTRIES_MAX) {
        reader->entry = NULL;
        refuse(reader);
    }
}

static void on_end(void *context, const char *name)
{
    struct reader *reader = context;
    if (reader->depth == 0)
        return;
    json_t *parent = NULL;
    if (reader->depth == (reader->entry ? 3 : 2))
        parent = reader->entry ? reader->entry : reader->document;
    if (parent && json_object_set_new(parent, name, json_stringn(reader->text, reader->length))) {
        reader->lacks_memory = true;
        refuse(reader);
    }
    if (reader->depth-- == 2)
        reader->entry = NULL;
    reader->length = 0;
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;
    if ((size_t)length > sizeof reader->text - reader->length) {
        refuse(reader);
        return;
    }
    memcpy(reader->text + reader->length, text, (size_t)length);
    reader->length += (size_t)length;
}

static enum status parse(const struct net_response *response, const char *root, bool is_nested,
                         json_t **document, struct error *err)
{
    *document = NULL;
    if (!response->body)
        return STATUS_OK;
    /* While it joins an upload's parts, S3 sends blanks, which may come before the declaration. */
    size_t blanks = strspn(response->body, " \t\r\n");
    struct reader reader = {.parser = XML_ParserCreate(NULL), .root = root, .is_nested = is_nested};
    if (!reader.parser)
        return error_no_memory(err);
    reader.contents = json_array();
    reader.document = json_pack("{so}", "Contents", reader.contents);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (reader.document &&
        XML_Parse(reader.parser, response->body + blanks, (int)(response->size - blanks),
                  XML_TRUE) == XML_STATUS_OK &&
        reader.has_root)
        *document = json_incref(reader.document);
    reader.lacks_memory |=
        !reader.document || XML_GetErrorCode(reader.parser) == XML_ERROR_NO_MEMORY;
    json_decref(reader.document);
    XML_ParserFree(reader.parser);
    return reader.lacks_memory ? error_no_memory(err) : STATUS_OK;
}

enum status s3_xml_parse(const struct net_response *response, const char *root, json_t **document,
                         struct error *err)
{
    return parse(response, root, false, document, err);
}

enum status s3_xml_find(const struct net_response *response, const char *name, json_t **document,
                        struct error *err)
{
    return parse(response, name, true, document, err);
}

bool s3_parse_time(const char *text, int64_t *ms)
{
    struct tm time = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest)
        return false;
    *ms = (int64_t)timegm(&time) * 1000;
    if (*rest == '.') {
        *ms += (int64_t)(strtod(rest, NULL) * 1000 + 0.5) % 1000;
        rest += 1 + strspn(rest + 1, "0123456789");
    }
    if (strptime(rest, "%z", &zone))
        *ms -= (int64_t)zone.tm_gmtoff * 1000;
    return true;
}

const char *s3_xml_text(const json_t *parent, const char *name)
{
    const char *text = json_string_value(json_object_get(parent, name));
    return text ? text : "";
}
