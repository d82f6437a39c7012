#include "server/cli/summary.h"

#include <inttypes.h>
#include <string.h>

#include "server/base/release.h"
#include "server/base/text.h"

/* A model repeats its layers, and so its declines. */
#define DECLINES_SHOWN_PER_PASS 3

int summary_name_width(uint64_t passes)
{
    size_t width = strlen("pass");
    for (size_t i = 0; i < pass_count(); i++) {
        if (passes & PASS_BIT(i) && strlen(pass_at(i)->name) > width)
            width = strlen(pass_at(i)->name);
    }
    return (int)width;
}

static void print_counters(FILE *stream, const struct report *report)
{
    size_t declined[PASS_MAX] = {0};
    for (size_t i = 0; i < report->decline_count; i++)
        declined[report->declines[i].pass]++;

    int width = summary_name_width(report->options.passes);
    fprintf(stream, "%-*s  %8s  %8s\n", width, "pass", "rewrites", "declined");
    for (size_t i = 0; i < pass_count(); i++) {
        if (report->options.passes & PASS_BIT(i))
            fprintf(stream, "%-*s  %8zu  %8zu\n", width, pass_at(i)->name, report->counters[i],
                    declined[i]);
    }
    fputc('\n', stream);
}

static void print_decline(FILE *stream, const struct decline *decline)
{
    fprintf(stream, "%s: declined%s", pass_at(decline->pass)->name, *decline->node ? " at " : "");
    text_print(stream, decline->node);
    fputs(": ", stream);
    text_print(stream, decline->message);
    fputc('\n', stream);
}

static void print_declines(FILE *stream, const struct report *report)
{
    size_t seen[PASS_MAX] = {0};
    size_t hidden = 0;
    for (size_t i = 0; i < report->decline_count; i++) {
        if (seen[report->declines[i].pass]++ < DECLINES_SHOWN_PER_PASS)
            print_decline(stream, &report->declines[i]);
        else
            hidden++;
    }
    if (hidden)
        fprintf(stream, "and %zu more; --report FILE lists them all\n", hidden);
    fputc('\n', stream);
}

static void print_notes(FILE *stream, const struct report *report)
{
    for (size_t i = 0; i < report->notes.count; i++) {
        fprintf(stream, "%s: ", report->notes.items[i].option);
        text_print(stream, report->notes.items[i].message);
        fputc('\n', stream);
    }
    fputc('\n', stream);
}

void summary_print(FILE *stream, const struct report *report)
{
    if (report->options.passes)
        print_counters(stream, report);
    if (report->decline_count)
        print_declines(stream, report);
    if (report->notes.count)
        print_notes(stream, report);
    fprintf(stream,
            "%zu -> %zu nodes, %" PRIu64 " -> %" PRIu64
            " bytes, target %s, runtime %s or later%s\n",
            report->before.nodes, report->after.nodes, report->before.size_bytes,
            report->after.size_bytes, target_name(report->options.target),
            release_name(report->runtime).text, report->exact ? "" : ", lossy");
}
