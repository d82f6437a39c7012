#include "server/net/s3/xml.h"

#include <string.h>

#include <expat.h>

#define TEXT_MAX_BYTES 8192
#define DEPTH_MAX 16
#define ENTRIES_MAX 10000 /* A page has 1,000. */

struct reader {
    XML_Parser parser;
    const char *root;
    json_t *document, *contents, *entry;
    int depth;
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

json_t *s3_xml_parse(const struct net_response *response, const char *root)
{
    if (!response->body)
        return NULL;
    /* While it joins an upload's parts, S3 sends blanks, which may come before the declaration. */
    size_t blanks = strspn(response->body, " \t\r\n");
    struct reader reader = {.parser = XML_ParserCreate(NULL), .root = root};
    if (!reader.parser)
        return NULL;
    reader.contents = json_array();
    reader.document = json_pack("{so}", "Contents", reader.contents);
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    if (reader.document && XML_Parse(reader.parser, response->body + blanks,
                                     (int)(response->size - blanks), XML_TRUE) != XML_STATUS_OK) {
        json_decref(reader.document);
        reader.document = NULL;
    }
    XML_ParserFree(reader.parser);
    return reader.document;
}

const char *s3_xml_text(const json_t *parent, const char *name)
{
    const char *text = json_string_value(json_object_get(parent, name));
    return text ? text : "";
}
