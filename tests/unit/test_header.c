#include <criterion/criterion.h>

#include "server/http/header.h"

static const char *name_in(const char *header)
{
    static char value[8];
    return header_parameter(header, "name", value, sizeof value) ? value : "(none)";
}

Test(header, first_word)
{
    cr_assert(header_is(" Multipart/Form-Data ;x=y", "multipart/form-data"));
    cr_assert_not(header_is("multipart/form-data2", "multipart/form-data"));
    cr_assert_not(header_is(NULL, "multipart/form-data"));
}

Test(header, parameter_spellings)
{
    cr_assert_str_eq(name_in("x; flag; NAME = a ; b=c"), "a");
    cr_assert_str_eq(name_in("x;name=\"a; b\""), "a; b");
    cr_assert_str_eq(name_in("x; name=\"a\\\"\\\\\\b\""), "a\"\\\\b");
    cr_assert_str_eq(name_in("x; name=\"open\\"), "open\\");
}

Test(header, parameter_is_not_found_inside_another)
{
    cr_assert_str_eq(name_in("x; filename=\"; name=b\"; name=a"), "a");
    cr_assert_str_eq(name_in("x; filename=b; names=c"), "(none)");
}

Test(header, parameter_is_never_cut)
{
    cr_assert_str_eq(name_in("x; name=1234567"), "1234567");
    cr_assert_str_eq(name_in("x; name=12345678"), "(none)");
}

Test(header, most_specific_range_decides)
{
    const char *accept = "*/*;q=.25, text/html;q=0,, text/*; q=0.5, image/png";
    cr_assert_eq(header_quality(accept, "text/html"), 0);
    cr_assert_eq(header_quality(accept, "text/csv"), 0.5);
    cr_assert_eq(header_quality(accept, "image/png"), 1);
    cr_assert_eq(header_quality(accept, "image/gif"), 0.25);
    cr_assert_eq(header_quality("image/png", "text/csv"), 0);
    cr_assert_eq(header_quality(NULL, "text/csv"), 1);
}
