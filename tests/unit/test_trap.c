#include <criterion/criterion.h>

#include "optimizer/base/trap.h"

static enum status poll_often(struct trap *trap)
{
    if (setjmp(trap->jump))
        return trap->error.status;
    for (int i = 0; i < 1000; i++)
        trap_poll(trap);
    return STATUS_OK;
}

Test(trap, a_job_stops_only_once_its_time_is_up)
{
    struct trap trap = {0};
    trap_set_time_limit(&trap, 600000);
    cr_assert_eq(poll_often(&trap), STATUS_OK);

    trap.deadline_ms -= trap.time_limit_ms + 1;
    cr_assert_eq(poll_often(&trap), STATUS_LIMIT);
    cr_assert_str_eq(trap.error.message, "the job took longer than the limit of 600 s");
}
