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
    bool is_nested, has_root;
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
    if (json_array_append_new(reader->contents, reader->entry) ||
        json_array_size(reader->contents) > ENTRIES_MAX) {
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
    if (parent && json_object_set_new(parent, name, json_stringn(reader->text, reader->length)))
        refuse(reader);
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

static json_t *parse(const struct net_response *response, const char *root, bool is_nested)
{
    if (!response->body)
        return NULL;
    /* While it joins an upload's parts, S3 sends blanks, which may come before the declaration. */
    size_t blanks = strspn(response->body, " \t\r\n");
    struct reader reader = {.parser = XML_ParserCreate(NULL), .root = root, .is_nested = is_nested};
    if (!reader.parser)
        return NULL;
    reader.contents = json_array();
    reader.document = json_pack("{so}", "Contents", reader.contents);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (reader.document && (XML_Parse(reader.parser, response->body + blanks,
                                      (int)(response->size - blanks), XML_TRUE) != XML_STATUS_OK ||
                            !reader.has_root)) {
        json_decref(reader.document);
        reader.document = NULL;
    }
    XML_ParserFree(reader.parser);
    return reader.document;
}

json_t *s3_xml_parse(const struct net_response *response, const char *root)
{
    return parse(response, root, false);
}

json_t *s3_xml_find(const struct net_response *response, const char *name)
{
    return parse(response, name, true);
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
