#include "server/cli/progress.h"

#include "optimizer/base/clock.h"
#include "server/job/job.h"

#define REDRAW_INTERVAL_MS 100
#define ERASE_LINE "\r\033[K"

void progress_init(struct progress *progress, FILE *terminal, int64_t delay_ms)
{
    *progress = (struct progress){.terminal = terminal, .next_draw_ms = monotonic_ms() + delay_ms};
}

void progress_update(void *context, const char *step, uint64_t done, uint64_t total)
{
    struct progress *progress = context;
    int64_t now = monotonic_ms();
    /* Verification is long and silent, so no later call would make up for a missed one. */
    if (now < progress->next_draw_ms && !step_waits(step))
        return;
    progress->next_draw_ms = now + REDRAW_INTERVAL_MS;
    progress->drawn = true;
    fprintf(progress->terminal, ERASE_LINE "%s", step);
    if (total)
        fprintf(progress->terminal, " %.0f%%", 100 * (double)done / (double)total);
}

void progress_fini(struct progress *progress)
{
    if (progress->drawn)
        fputs(ERASE_LINE, progress->terminal);
    progress->drawn = false;
}
