#include "server/http/upload/multipart.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <microhttpd.h>

#include "server/http/header.h"

struct input {
    const char *at;
    size_t left;
};

static void advance(struct input *input, size_t size)
{
    input->at += size;
    input->left -= size;
}

enum status multipart_init(struct multipart *parser, const char *content_type,
                           const struct multipart_handler *handler, void *context,
                           struct error *err)
{
    char boundary[MULTIPART_BOUNDARY_MAX_BYTES + 1];
    if (!header_parameter(content_type, "boundary", boundary, sizeof boundary) || !boundary[0] ||
        strchr(boundary, '\r'))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "Content-Type is multipart without a valid boundary; let the HTTP client "
                         "set that header itself");
    /* The first boundary needs no line break before it, so start as if one had been read. */
    *parser = (struct multipart){.handler = handler, .context = context, .held = strlen("\r\n")};
    snprintf(parser->delimiter, sizeof parser->delimiter, "\r\n--%s", boundary);
    parser->delimiter_size = strlen(parser->delimiter);
    return STATUS_OK;
}

static enum status emit(const struct multipart *parser, const char *bytes, size_t size,
                        struct error *err)
{
    if (parser->state == MULTIPART_PREAMBLE || size == 0)
        return STATUS_OK;
    return parser->handler->content(parser->context, bytes, size, err);
}

/*
 * Goes on with a delimiter that has begun. Its only CR is its first byte, so after a mismatch no
 * other delimiter can start inside the bytes held back, and they all are content.
 */
static enum status match_delimiter(struct multipart *parser, struct input *input, struct error *err)
{
    size_t held = parser->held;
    size_t missing = parser->delimiter_size - held;
    size_t size = missing < input->left ? missing : input->left;
    if (memcmp(input->at, parser->delimiter + held, size) != 0) {
        parser->held = 0;
        return emit(parser, parser->delimiter, held, err);
    }
    advance(input, size);
    parser->held += size;
    if (size < missing)
        return STATUS_OK;

    bool ends_part = parser->state == MULTIPART_CONTENT;
    parser->state = MULTIPART_AFTER_BOUNDARY;
    parser->held = 0;
    parser->text_size = 0;
    return ends_part ? parser->handler->end(parser->context, err) : STATUS_OK;
}

/* Where a delimiter starts, or may start but is cut off by the end of the input. */
static const char *find_delimiter(const struct multipart *parser, const struct input *input)
{
    const char *whole = memmem(input->at, input->left, parser->delimiter, parser->delimiter_size);
    if (whole)
        return whole;
    size_t tail = input->left < parser->delimiter_size ? input->left : parser->delimiter_size - 1;
    return memrchr(input->at + input->left - tail, '\r', tail);
}

static enum status read_content(struct multipart *parser, struct input *input, struct error *err)
{
    if (parser->held)
        return match_delimiter(parser, input, err);
    const char *start = input->at;
    const char *delimiter = find_delimiter(parser, input);
    size_t size = delimiter ? (size_t)(delimiter - start) : input->left;
    parser->held = delimiter ? 1 : 0;
    advance(input, size + parser->held);
    return emit(parser, start, size, err);
}

static enum status take_text_byte(struct multipart *parser, struct input *input, struct error *err)
{
    if (parser->text_size == MULTIPART_HEADERS_MAX_BYTES)
        return error_set(err, STATUS_LIMIT, "the headers of a part are longer than %d bytes",
                         MULTIPART_HEADERS_MAX_BYTES);
    if (*input->at == '\0')
        return error_set(err, STATUS_INVALID_REQUEST,
                         "the headers of a part hold a NUL byte; an empty line must end them");
    parser->text[parser->text_size++] = *input->at;
    parser->text[parser->text_size] = '\0';
    advance(input, 1);
    return STATUS_OK;
}

static bool text_ends_in(const struct multipart *parser, const char *end)
{
    size_t size = strlen(end);
    return parser->text_size >= size && !strcmp(parser->text + parser->text_size - size, end);
}

static enum status read_after_boundary(struct multipart *parser, struct input *input,
                                       struct error *err)
{
    if (take_text_byte(parser, input, err))
        return err->status;
    char last = parser->text[parser->text_size - 1];
    if (strcmp(parser->text, "--") == 0)
        parser->state = MULTIPART_EPILOGUE;
    else if (strcmp(parser->text + strspn(parser->text, " \t"), "\r\n") == 0)
        parser->state = MULTIPART_HEADERS;
    else if (!strchr("- \t\r", last))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "a multipart boundary must be followed by CRLF or \"--\"");
    return STATUS_OK;
}

/* .NET garbles a `filename` that is not ASCII, but also sends filename*=utf-8''PERCENT-ENCODED. */
static const char *read_file_name(const char *disposition, char *buffer, size_t capacity)
{
    if (header_parameter(disposition, "filename*", buffer, capacity)) {
        char *quote = strrchr(buffer, '\'');
        char *name = quote ? quote + 1 : buffer;
        MHD_http_unescape(name);
        return name;
    }
    return header_parameter(disposition, "filename", buffer, capacity) ? buffer : "";
}

static enum status begin_part(struct multipart *parser, struct error *err)
{
    parser->parts++;
    char name[MULTIPART_HEADERS_MAX_BYTES];
    char file_name[MULTIPART_HEADERS_MAX_BYTES];
    char *disposition = strcasestr(parser->text, "\r\nContent-Disposition:");
    if (disposition)
        *strstr(disposition + 1, "\r\n") = '\0';
    if (!disposition || !header_parameter(disposition, "name", name, sizeof name))
        return error_set(err, STATUS_INVALID_REQUEST,
                         "part %zu has no Content-Disposition header with a name", parser->parts);
    parser->state = MULTIPART_CONTENT;
    return parser->handler->begin(parser->context, name,
                                  read_file_name(disposition, file_name, sizeof file_name), err);
}

static enum status read_headers(struct multipart *parser, struct input *input, struct error *err)
{
    if (take_text_byte(parser, input, err))
        return err->status;
    return text_ends_in(parser, "\r\n\r\n") ? begin_part(parser, err) : STATUS_OK;
}

enum status multipart_feed(struct multipart *parser, const char *bytes, size_t size,
                           struct error *err)
{
    struct input input = {bytes, size};
    enum status status = STATUS_OK;
    while (!status && input.left && parser->state != MULTIPART_EPILOGUE) {
        if (parser->state == MULTIPART_AFTER_BOUNDARY)
            status = read_after_boundary(parser, &input, err);
        else if (parser->state == MULTIPART_HEADERS)
            status = read_headers(parser, &input, err);
        else
            status = read_content(parser, &input, err);
    }
    return status;
}

enum status multipart_finish(const struct multipart *parser, struct error *err)
{
    if (parser->state == MULTIPART_EPILOGUE)
        return STATUS_OK;
    return error_set(err, STATUS_INVALID_REQUEST, "%s",
                     parser->state == MULTIPART_PREAMBLE
                         ? "the body does not contain the boundary that Content-Type names"
                         : "the multipart body ends before its closing boundary");
}
