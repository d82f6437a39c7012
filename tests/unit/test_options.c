#include <string.h>

#include <criterion/criterion.h>

#include "server/options/help.h"
#include "server/options/types.h"

#define IN_PLACE_OF(member)                                                                        \
    .offset = offsetof(struct options, member), .size = sizeof(((struct options *)0)->member)

static struct error err;

static enum status apply(const struct option_info *option, const char *text,
                         struct options *options)
{
    json_t *value = json_string_nocheck(text);
    enum status status = option_apply(option, value, options, &err);
    json_decref(value);
    return status;
}

static void expect_stored(const struct option_info *option, const struct options *options,
                          const char *text)
{
    cr_assert(option_is_set(option, options));
    json_t *stored = option_to_json(option, options);
    cr_assert_str_eq(json_string_value(stored), text);
    json_decref(stored);
}

Test(options, a_row_refers_only_to_earlier_rows_and_real_passes)
{
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        cr_assert_eq(option_index(option->name), row, "%s has two rows", option->name);
        if (option->turns_on) {
            cr_assert_lt(option_index(option->turns_on), row, "%s", option->name);
            cr_assert_eq(option_at(option_index(option->turns_on))->type, OPTION_SWITCH);
        }
        if (option->needs || option->type == OPTION_SELECTED)
            cr_assert_lt(option_index("passes"), row, "%s", option->name);
        for (const char *const *pass = option->needs; pass && *pass; pass++)
            cr_assert_lt(pass_index(*pass), pass_count(), "%s needs %s", option->name, *pass);
    }
    cr_assert_lt(option_index("target"), option_index("passes"));
}

Test(options, a_row_has_what_its_type_needs)
{
    for (size_t row = 0; row < option_count(); row++) {
        const struct option_info *option = option_at(row);
        bool has_choices = option->type == OPTION_CHOICE || option->type == OPTION_CHOICES ||
                           (option->type == OPTION_FILE && option->size);
        cr_assert_eq(option_choice(option, 0) != NULL, has_choices, "%s", option->name);
        /* Zero stands for a number that is not given. */
        if (option->type == OPTION_INTEGER)
            cr_assert(option->least >= 1 && option->most > option->least, "%s", option->name);
        if (option->type == OPTION_NUMBER)
            cr_assert(option->least >= 0 && option->most > option->least, "%s", option->name);
        size_t room = sizeof(struct option_words) - 1;
        cr_assert_lt(strlen(option_summary(option).text), room, "%s is cut", option->name);
        cr_assert_lt(strlen(option_details(option).text), room, "%s is cut", option->name);
    }
}

Test(options, text_must_fit_its_member_and_be_storable)
{
    const struct option_info option = {"label", OPTION_TEXT,
                                       .offset = offsetof(struct options, float16_keep), .size = 4};
    struct options options = {0};
    cr_assert_eq(apply(&option, "abcd", &options), STATUS_LIMIT);
    cr_assert_str_eq(err.message, "\"label\" is longer than 3 bytes");
    cr_assert_eq(apply(&option, "", &options), STATUS_INVALID_OPTION);
    cr_assert_eq(apply(&option, "\xE9", &options), STATUS_INVALID_OPTION);
    cr_assert_not(option_is_set(&option, &options));
    cr_assert_eq(apply(&option, "a c", &options), STATUS_OK);
    expect_stored(&option, &options, "a c");
}

Test(options, a_choice_need_not_have_a_default)
{
    static const char *const sides[] = {"", "left", "right", NULL};
    const struct option_info option = {"side", OPTION_CHOICE, IN_PLACE_OF(external_data),
                                       .choices = sides, .help = "which"};
    cr_assert_str_eq(option_summary(&option).text, "which: left or right");
    struct options options = {0};
    cr_assert_eq(apply(&option, "", &options), STATUS_INVALID_OPTION);
    cr_assert_str_eq(err.message, "unknown side \"\"; choose from left, right");
    cr_assert_not(option_is_set(&option, &options));
    cr_assert_eq(apply(&option, "Left", &options), STATUS_OK);
    expect_stored(&option, &options, "left");
}

Test(options, one_of_several_passes_may_be_needed)
{
    static const char *const passes[] = {"gelu", "cleanup", NULL};
    const struct option_info option = {.needs = passes};
    cr_assert_str_eq(option_details(&option).text, "It needs the pass `gelu` or `cleanup`.");
}
