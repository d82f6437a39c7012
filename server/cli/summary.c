#include "server/cli/summary.h"

#include <inttypes.h>
#include <string.h>

#include "server/base/json_read.h"
#include "server/base/release.h"
#include "server/base/text.h"
#include "server/cli/candidates.h"
#include "server/cli/findings.h"
#include "server/cli/operators.h"
#include "server/job/folder.h"
#include "server/report/verdict.h"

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

/* One that only removes or rearranges has no number of places that it could have had. */
static void print_counter(FILE *stream, const struct report *report, size_t pass, int width)
{
    size_t declined = 0;
    for (size_t i = 0; i < report->decline_count; i++)
        declined += report->declines[i].pass == pass && *report->declines[i].node;
    size_t count = report->counters[pass];
    if (!count && !declined)
        return;
    fprintf(stream, "%-*s %zu", width, pass_at(pass)->name, count);
    if (pass_at(pass)->operators || declined)
        fprintf(stream, " of %zu", count + declined);
    fputc('\n', stream);
}

/* Attention, the other fusions, and then the clean-up. */
static int place_of(size_t pass)
{
    return pass == pass_index("attention")                    ? 0
           : pass_at(pass)->operators || pass_at(pass)->lossy ? 1
                                                              : 2;
}

static void print_counters(FILE *stream, const struct report *report)
{
    uint64_t active = 0;
    for (size_t i = 0; i < pass_count(); i++)
        active |= report->counters[i] ? PASS_BIT(i) : 0;
    for (size_t i = 0; i < report->decline_count; i++)
        active |= *report->declines[i].node ? PASS_BIT(report->declines[i].pass) : 0;
    for (int place = 0; place < 3; place++)
        for (size_t i = 0; i < pass_count(); i++)
            if (place_of(i) == place)
                print_counter(stream, report, i, summary_name_width(active));
    if (report->options.passes)
        fputs(active ? "\n" : "No pass found anything to rewrite.\n\n", stream);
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
    size_t seen[PASS_COUNT_MAX] = {0};
    size_t hidden = 0;
    for (size_t i = 0; i < report->decline_count; i++) {
        if (seen[report->declines[i].pass]++ < DECLINES_SHOWN_PER_PASS)
            print_decline(stream, &report->declines[i]);
        else
            hidden++;
    }
    if (hidden)
        fprintf(stream, "and %zu more; --report FILE lists them all\n", hidden);
}

static void print_notes(FILE *stream, const struct report *report)
{
    for (size_t i = 0; i < report->notes.count; i++) {
        fprintf(stream, "%s: ", report->notes.items[i].option);
        text_print(stream, report->notes.items[i].message);
        fputc('\n', stream);
    }
}

static void print_figures(FILE *stream, const struct report *report)
{
    fprintf(stream,
            "%zu -> %zu nodes, %" PRIu64 " -> %" PRIu64
            " bytes, target %s, runtime %s or later%s\n",
            report->before.nodes, report->after.nodes, report->before.size_bytes,
            report->after.size_bytes, target_name(report->options.target),
            release_name(report->runtime).text, report->exact ? "" : ", lossy");
}

void summary_print(FILE *stream, const struct report *report, const json_t *tuning,
                   const json_t *verification)
{
    print_counters(stream, report);
    operators_print(stream, &report->before, &report->after);
    print_figures(stream, report);
    if (tuning)
        candidates_print(stream, tuning);
    if (verification)
        findings_print_verdict(stream, verification);
    if (report->decline_count || report->notes.count)
        fputc('\n', stream);
    print_declines(stream, report);
    print_notes(stream, report);
}

void summary_print_job_notes(FILE *stream, const struct job *job)
{
    for (size_t i = 0; i < json_array_size(job->notes); i++) {
        const json_t *note = json_array_get(job->notes, i);
        fprintf(stream, "%s: ", text_in(note, "option"));
        text_print(stream, text_in(note, "message"));
        fputc('\n', stream);
    }
}

void summary_print_model(FILE *stream, const struct job *job, bool is_accepted)
{
    summary_print(stream, result_report(job->result), is_accepted ? job->tuning : NULL,
                  is_accepted ? job->verification : NULL);
    summary_print_job_notes(stream, job);
}

void summary_print_totals(FILE *stream, const struct job *job)
{
    size_t models = job->folder->members.model_count;
    fprintf(stream, "%zu model%s", models, models == 1 ? "" : "s");
    if (job_verification(job))
        fputs(verdict_of(job_verification(job)) == VERDICT_VERIFIED ? ", verified"
                                                                    : ", not all verified",
              stream);
    fputs(": ", stream);
    print_figures(stream, job_report(job));
}
