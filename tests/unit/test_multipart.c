#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <criterion/criterion.h>

#include "server/http/upload/multipart.h"

#define CONTENT_TYPE "multipart/form-data; boundary=frontier"
#define PART(parameters) "--frontier\r\nContent-Disposition: form-data; " parameters "\r\n\r\n"

/* What the parser reported, as "<name|file name>content." for each part. */
static char heard[1024];

static void hear(const char *bytes, size_t size)
{
    cr_assert_lt(strlen(heard) + size, sizeof heard);
    strncat(heard, bytes, size);
}

static enum status begin(void *context, const char *name, const char *file_name, struct error *err)
{
    (void)context;
    if (strcmp(name, "refused") == 0)
        return error_set(err, STATUS_INVALID_OPTION, "refused");
    char text[128];
    snprintf(text, sizeof text, "<%s|%s>", name, file_name);
    hear(text, strlen(text));
    return STATUS_OK;
}

static enum status content(void *context, const char *bytes, size_t size, struct error *err)
{
    (void)context;
    (void)err;
    hear(bytes, size);
    return STATUS_OK;
}

static enum status end(void *context, struct error *err)
{
    return content(context, ".", 1, err);
}

/* Feeds `first` bytes and then `step` at a time, each from a block that ASan can fence. */
static enum status parse(const char *body, size_t size, size_t first, size_t step)
{
    static const struct multipart_handler handler = {begin, content, end};
    struct multipart parser;
    struct error err;
    heard[0] = '\0';
    enum status status = multipart_init(&parser, CONTENT_TYPE, &handler, NULL, &err);
    for (size_t at = 0, piece = first; !status && at < size; at += piece, piece = step) {
        piece = piece < size - at ? piece : size - at;
        char *block = malloc(piece);
        memcpy(block, body + at, piece);
        status = multipart_feed(&parser, block, piece, &err);
        free(block);
    }
    return status ? status : multipart_finish(&parser, &err);
}

static void expect_at_every_split(const char *body, const char *expected)
{
    size_t size = strlen(body);
    for (size_t first = 1; first <= size; first++) {
        for (size_t step = 1; step <= 16; step++) {
            enum status status = parse(body, size, first, step == 16 ? size : step);
            if (status != STATUS_OK || strcmp(heard, expected) != 0)
                cr_assert_fail("split at %zu, step %zu: %s", first, step, heard);
        }
    }
}

Test(multipart, content_may_resemble_the_boundary)
{
#define LOOKALIKES "\r\r\n\r\n-\r\n--\r\n--frontie\r\n--frontieR--frontier\n--frontier\r\n--f\r"
    expect_at_every_split(PART("name=a") LOOKALIKES "\r\n--frontier--", "<a|>" LOOKALIKES ".");
}

Test(multipart, empty_parts_preamble_padding_and_epilogue)
{
    expect_at_every_split("before\r\n--frontier \t\r\nContent-Disposition: x; name=a\r\n\r\n"
                          "\r\n" PART("name=b") "2\r\n--frontier--\r\nafter\r\n--frontier\r\n",
                          "<a|>.<b|>2.");
}

Test(multipart, extended_file_name_wins)
{
    expect_at_every_split(
        PART("filename=\"=?x?=\"; filename*=utf-8''%C3%A9%27; name=a") "1"
                                                                       "\r\n--frontier--",
        "<a|\xC3\xA9'>1.");
}

Test(multipart, every_truncation_is_noticed)
{
    const char body[] = PART("name=a") "1\r\n" PART("name=b") "2\r\n--frontier--";
    for (size_t size = 0; size < strlen(body); size++)
        cr_assert_eq(parse(body, size, size, 1), STATUS_INVALID_REQUEST, "cut at %zu", size);
}

Test(multipart, refused_part_ends_the_parse)
{
    const char body[] = PART("name=refused") "1\r\n--frontier--";
    cr_assert_eq(parse(body, strlen(body), strlen(body), 1), STATUS_INVALID_OPTION);
    cr_assert_str_empty(heard);
}

Test(multipart, headers_are_bounded_text)
{
    char body[2 * MULTIPART_HEADERS_MAX_BYTES] = "--frontier\r\n";
    size_t used = strlen(body);
    cr_assert_eq(parse(body, sizeof body, 1, 1), STATUS_INVALID_REQUEST);
    memset(body + used, 'x', sizeof body - used);
    cr_assert_eq(parse(body, sizeof body, 1, 1), STATUS_LIMIT);
}
