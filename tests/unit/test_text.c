#include <criterion/criterion.h>

#include "server/base/text.h"

#define BAD "\xEF\xBF\xBD"

static void expect_json(const char *text, const char *expected)
{
    json_t *json = text_to_json(text);
    cr_assert_str_eq(json_string_value(json), expected);
    json_decref(json);
}

Test(text, utf8_is_kept_up_to_its_edges)
{
    const char *edges = "\x7F\xC2\x80\xE0\xA0\x80\xED\x9F\xBF\xF0\x90\x80\x80\xF4\x8F\xBF\xBF";
    expect_json(edges, edges);
}

Test(text, other_bytes_are_replaced)
{
    expect_json("x\x80y\xFF", "x" BAD "y" BAD);
    expect_json("\xE2\x82", BAD BAD);                 /* Cut short. */
    expect_json("\xC0\xAF", BAD BAD);                 /* Overlong. */
    expect_json("\xED\xA0\x80", BAD BAD BAD);         /* A surrogate. */
    expect_json("\xF4\x90\x80\x80", BAD BAD BAD BAD); /* Past U+10FFFF. */
}

Test(text, printing_escapes_what_a_terminal_would_obey)
{
    char printed[64];
    FILE *stream = fmemopen(printed, sizeof printed, "w");
    text_print(stream, "\xC3\xA9\033[\n\xC2\x9B\xFF");
    fclose(stream);
    cr_assert_str_eq(printed, "\xC3\xA9\\x1b[\\x0a\\xc2\\x9b\\xff");
}
