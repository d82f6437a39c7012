#include <string.h>

#include <criterion/criterion.h>

#include "optimizer/base/status.h"
#include "server/cli/progress.h"
#include "server/cli/summary.h"

static char screen[2048];

static const char *show_progress(int64_t delay_ms)
{
    FILE *terminal = fmemopen(screen, sizeof screen, "w");
    struct progress progress;
    progress_init(&progress, terminal, delay_ms);
    progress_update(&progress, "write", 1, 4);
    progress_fini(&progress);
    fclose(terminal);
    return screen;
}

Test(progress, is_drawn_and_erased)
{
    cr_assert_str_eq(show_progress(0), "\r\033[Kwrite 25%\r\033[K");
}

Test(progress, is_not_drawn_before_its_delay)
{
    cr_assert_str_empty(show_progress(INT32_MAX));
}

Test(summary, shows_the_first_declines_of_each_pass)
{
    const struct decline declines[] = {
        {0, "a", WHY_SHAPE, "first"},  {0, "b", WHY_SHAPE, "second"}, {0, "c", WHY_SHAPE, "third"},
        {0, "d", WHY_SHAPE, "fourth"}, {1, "", WHY_TARGET, "other"},
    };
    const struct report report = {.declines = declines, .decline_count = COUNT_OF(declines)};
    FILE *terminal = fmemopen(screen, sizeof screen, "w");
    summary_print(terminal, &report, NULL, NULL);
    fclose(terminal);
    cr_assert_not_null(strstr(screen, ": declined at c: third\n"));
    cr_assert_null(strstr(screen, "fourth"));
    cr_assert_not_null(strstr(screen, ": declined: other\nand 1 more;"));
}
