#include <string.h>

#include <criterion/criterion.h>

#include "server/options/names.h"

static const struct names flags = {
    .kind = "option", .are_flags = true, .items = {"listen", "data_dir"}, .count = 2};

static const char *refusal(const char *typed)
{
    static struct error err;
    size_t index;
    cr_assert_eq(names_find(&flags, typed, &index, &err), STATUS_INVALID_OPTION);
    return err.message;
}

Test(names, case_and_hyphens_do_not_matter)
{
    struct error err;
    size_t index;
    cr_assert_eq(names_find(&flags, "Data-DIR", &index, &err), STATUS_OK);
    cr_assert_eq(index, 1);
}

Test(names, near_name_is_suggested)
{
    cr_assert_str_eq(refusal("dat_dri"),
                     "unknown option \"--dat_dri\"; did you mean \"--data-dir\"?");
}

Test(names, far_name_gets_the_list)
{
    cr_assert_str_eq(refusal("x"), "unknown option \"--x\"; choose from --listen, --data-dir");
}

Test(names, long_text_leaves_room_for_the_list)
{
    char typed[2000] = {0};
    memset(typed, 'x', sizeof typed - 1);
    cr_assert_not_null(strstr(refusal(typed), "--listen, --data-dir"));
}
