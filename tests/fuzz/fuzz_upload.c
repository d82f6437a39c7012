/*
 * A request's body: multipart, a raw model or a tar. An input is a byte that chooses how the body
 * is cut into pieces, the Content-Type on a line, and the body. A job that needs nothing else is
 * run.
 */
#include <archive.h>
#include <archive_entry.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/http/upload/upload.h"
#include "server/job/delivery.h"
#include "server/job/pipeline.h"
#include "server/options/presets.h"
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

static void expect_within_limits(const struct job *job, const struct config *config)
{
    const char *name;
    int fd;
    uint64_t count = 0, size = 0;
    for (; data_files_at(&job->data, count, &name, &fd); count++)
        size += (uint64_t)lseek(fd, 0, SEEK_END);
    /* An archive's members come on top of the parts. */
    expect(count <= 2 * config->max_parts, "%ju files are taken", (uintmax_t)count);
    expect(size <= config->max_upload_bytes, "%ju bytes are taken", (uintmax_t)size);
}

/* `paths` has the earlier ones as its keys. */
static void expect_to_unpack(const char *path, json_t *paths)
{
    char framed[8192];
    snprintf(framed, sizeof framed, "/%s%s", path, *path && !*path_file_name(path) ? "" : "/");
    expect(!strstr(framed, "/../") && !strstr(framed, "//"), "%s is not within the folder", path);
    expect(!json_object_get(paths, path), "the result has %s twice", path);
    json_object_set_new_nocheck(paths, path, json_null());
}

static void expect_sound_tar(int fd)
{
    struct archive *tar = archive_read_new();
    struct archive_entry *entry;
    json_t *paths = json_object();
    archive_read_support_format_tar(tar);
    lseek(fd, 0, SEEK_SET);
    int outcome = archive_read_open_fd(tar, fd, TAR_BLOCK_BYTES);
    /* It warns of a name that the locale cannot spell. */
    while (outcome != ARCHIVE_FATAL && (outcome = archive_read_next_header(tar, &entry)) <= 0 &&
           outcome >= ARCHIVE_WARN)
        expect_to_unpack(archive_entry_pathname(entry), paths);
    expect(outcome == ARCHIVE_EOF, "the result is no tar: %s", archive_error_string(tar));
    json_decref(paths);
    archive_read_free(tar);
}

static void try_job(struct job *job, const struct config *config)
{
    const struct options *options = &job->options;
    if (job->model_url || options->verify || options->samples || options->max_drift.is_set)
        return;
    job->place = (struct workplace){.limits.memory_bytes = 64 << 20, .folder = config->data_dir};
    struct error err = {0};
    int fd = file_holding(NULL, 0);
    if (pipeline_run(job, &err) || delivery_write(job, fd, &err))
        expect_fair(err.status, &err);
    else if (delivery_needs_tar(job))
        expect_sound_tar(fd);
    close(fd);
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
        send_body(body, cut, feed_upload, &upload, &err) || upload_finish(&upload, &err)) {
        expect_fair(err.status, &err);
    } else {
        expect_within_limits(&job, &config);
        try_job(&job, &config);
    }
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

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc;
    (void)argv;
    struct error err = {0};
    expect(!presets_define_built_in(&err), "%s", err.message);
    return 0;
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
