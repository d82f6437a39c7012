/*
 * A request's body: multipart, a raw model or a tar. An input is a byte that chooses how the body
 * is cut into pieces, the Content-Type on a line, and the body.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/files.h"
#include "server/http/upload/upload.h"
#include "tests/fuzz/fuzz.h"

#define TAR_BLOCK_BYTES 512
#define TAR_SUM_OFFSET 148
#define TAR_MAGIC_OFFSET 257

struct body {
    char *content_type, *bytes;
    size_t size;
};

typedef enum status (*receive_fn)(void *context, const char *bytes, size_t size, struct error *err);

/* Cut 0 is one piece. Each piece is an allocation, so that a read past its end is seen. */
static enum status send_body(const struct body *body, unsigned cut, receive_fn receive,
                             void *context, struct error *err)
{
    enum status status = STATUS_OK;
    for (size_t at = 0, turn = 0; at < body->size && !status; turn++) {
        size_t size = cut ? 1 + (turn * turn + cut / 2) % cut : body->size;
        size = size < body->size - at ? size : body->size - at;
        char *piece = copy_of(body->bytes + at, size);
        status = receive(context, piece, size, err);
        free(piece);
        at += size;
    }
    return status;
}

static enum status note_begin(void *notes, const char *name, const char *file_name,
                              struct error *err)
{
    (void)err;
    fprintf(notes, "<%s|%s>", name, file_name);
    return STATUS_OK;
}

static enum status note_content(void *notes, const char *bytes, size_t size, struct error *err)
{
    (void)err;
    fwrite(bytes, 1, size, notes);
    return STATUS_OK;
}

static enum status note_end(void *notes, struct error *err)
{
    return note_content(notes, "</>", 3, err);
}

static enum status feed_parser(void *parser, const char *bytes, size_t size, struct error *err)
{
    return multipart_feed(parser, bytes, size, err);
}

/* All that the parser says of a body, or only its complaint. The caller frees it. */
static char *parts_of(const struct body *body, unsigned cut, size_t *size)
{
    static const struct multipart_handler handler = {note_begin, note_content, note_end};
    char *text = NULL;
    FILE *notes = open_memstream(&text, size);
    struct multipart parser;
    struct error err = {0};
    if (multipart_init(&parser, body->content_type, &handler, notes, &err) ||
        send_body(body, cut, feed_parser, &parser, &err) || multipart_finish(&parser, &err)) {
        expect_fair(err.status, &err);
        rewind(notes);
        fputs(err.message, notes);
    }
    fclose(notes);
    return text;
}

static void expect_cuts_not_to_matter(const struct body *body, unsigned cut)
{
    size_t whole_size = 0, cut_size = 0;
    char *whole = parts_of(body, 0, &whole_size);
    char *in_pieces = parts_of(body, cut, &cut_size);
    expect(whole_size == cut_size && !memcmp(whole, in_pieces, cut_size),
           "the parts depend on how the body is cut");
    free(whole);
    free(in_pieces);
}

static enum status feed_upload(void *upload, const char *bytes, size_t size, struct error *err)
{
    return upload_receive(upload, bytes, size, err);
}

static void try_upload(const struct body *body, unsigned cut)
{
    static const char *const origins[] = {"https://models.example", "http://*.example:8080"};
    static struct upload upload;
    struct config config;
    config_init(&config);
    config.data_dir = temporary_folder();
    config.max_upload_bytes = 1 << 20;
    config.max_parts = 16;
    config.callback_secret = "secret";
    config.allowed_origins = (struct text_list){COUNT_OF(origins), origins};
    struct job job;
    job_init(&job);
    upload_init(&upload, &job, &config);
    struct error err = {0};
    if (upload_begin(&upload, body->content_type, &err) ||
        send_body(body, cut, feed_upload, &upload, &err) || upload_finish(&upload, &err))
        expect_fair(err.status, &err);
    upload_fini(&upload);
    job_fini(&job);
}

/* Else nearly every change to a tar's header would only show a wrong checksum. */
static void mend_tar(struct body *body)
{
    for (size_t at = 0; at + TAR_BLOCK_BYTES <= body->size; at += TAR_BLOCK_BYTES) {
        char *header = body->bytes + at;
        if (memcmp(header + TAR_MAGIC_OFFSET, "ustar", strlen("ustar")) != 0)
            continue;
        memset(header + TAR_SUM_OFFSET, ' ', 8);
        unsigned sum = 0;
        for (size_t i = 0; i < TAR_BLOCK_BYTES; i++)
            sum += (unsigned char)header[i];
        snprintf(header + TAR_SUM_OFFSET, 7, "%06o", sum % 01000000);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *line_end = size ? memchr(data + 1, '\n', size - 1) : NULL;
    if (!line_end)
        return 0;
    size_t body_size = size - (size_t)(line_end + 1 - data);
    struct body body = {strndup((const char *)data + 1, (size_t)(line_end - data - 1)),
                        copy_of(line_end + 1, body_size), body_size};
    mend_tar(&body);
    expect_cuts_not_to_matter(&body, data[0]);
    try_upload(&body, data[0] < 128 ? 0 : data[0]);
    free(body.content_type);
    free(body.bytes);
    return 0;
}
