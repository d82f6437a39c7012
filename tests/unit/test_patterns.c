#include <criterion/criterion.h>

#include "server/config/patterns.h"

static bool matches(const char *list, const char *name)
{
    struct patterns patterns = {0};
    struct error err = {0};
    cr_assert_eq(patterns_add(&patterns, list, &err), STATUS_OK, "%s", err.message);
    bool found = patterns_match(&patterns, name);
    patterns_fini(&patterns);
    return found;
}

Test(patterns, a_list_matches_each_of_its_patterns_however_it_is_typed)
{
    static const char *const lists[] = {"a-*, b-*",       "a-*,b-*,",           "\"a-*, b-*\"",
                                        "\"a-*\", 'b-*'", "[\"a-*\", \"b-*\"]", "[ab]-*"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        cr_assert(matches(lists[i], "a-1") && matches(lists[i], "b-x/y"), "%s", lists[i]);
        cr_assert_not(matches(lists[i], "c-1"), "%s", lists[i]);
    }
}

Test(patterns, a_comma_or_a_space_can_be_part_of_a_name)
{
    cr_assert(matches("a\\,b", "a,b") && !matches("a\\,b", "b"));
    cr_assert(matches("a[,|]b", "a,b") && matches("my model-*", "my model-2"));
    cr_assert(matches("*\\ v2", "bert v2"));
}

Test(patterns, other_kinds_of_pattern_are_refused)
{
    static const char *const lists[] = {"^bert.*", "bert$",   "(a|b)*", "{a,b}-*", "a-* b-*",
                                        "a-*;b-*", "!test-*", "",       "\"\"",    ","};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct patterns patterns = {0};
        struct error err = {0};
        cr_assert_eq(patterns_add(&patterns, lists[i], &err), STATUS_INVALID_OPTION, "%s",
                     lists[i]);
        patterns_fini(&patterns);
    }
}
