/* S3's answers, which are shallow XML. */
#ifndef SERVER_NET_S3_XML_H
#define SERVER_NET_S3_XML_H

#include "server/net/client.h"

/*
 * An object with the text of each child of the root, and under "Contents" an array with one such
 * object for each child of that name. NULL unless the body is well formed and has that root.
 * It fails only for lack of memory.
 */
MUST_CHECK enum status s3_xml_parse(const struct net_response *response, const char *root,
                                    json_t **document, struct error *err);

/* The same for the first element of that name, at any depth, as STS nests its answers. */
MUST_CHECK enum status s3_xml_find(const struct net_response *response, const char *name,
                                   json_t **document, struct error *err);

/* Reads a time like 2000-01-01T00:00:00.5Z, or one with an offset in place of the Z. */
bool s3_parse_time(const char *text, int64_t *ms);

/* Empty if there is no such element. */
const char *s3_xml_text(const json_t *parent, const char *name);

#endif
