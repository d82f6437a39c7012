#include "server/cli/candidates.h"

#include <stdbool.h>

#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/cli/findings.h"
#include "server/report/tuning.h"

static void print_candidate(FILE *stream, const json_t *candidate)
{
    bool is_chosen = json_is_true(json_object_get(candidate, "chosen"));
    bool fits = json_is_true(json_object_get(candidate, "fits"));
    fprintf(stream, "%-7s", is_chosen ? "chosen" : fits ? "fits" : "");
    if (json_is_number(json_object_get(candidate, "speedup")))
        fprintf(stream, "%6.2f +- %.2f  %8.2g  %8.1f  ", number_in(candidate, "speedup"),
                number_in(candidate, "spread"), number_in(candidate, "drift"),
                number_in(candidate, "bytes") / 1e6);
    else
        fprintf(stream, "%14s  %8s  %8s  ", "-", "-", "-");
    text_print(stream, text_in(candidate, "summary"));
    if (*text_in(candidate, "reason")) {
        fputs(". ", stream);
        text_print(stream, text_in(candidate, "reason"));
    }
    fputc('\n', stream);
}

void candidates_print(FILE *stream, const json_t *tuning)
{
    fprintf(stream, "\n%-7s%14s  %8s  %8s  candidate\n", "", "speed-up", text_in(tuning, "measure"),
            "MB");
    const json_t *candidates = json_object_get(tuning, "candidates");
    for (size_t i = 0; i < json_array_size(candidates); i++)
        print_candidate(stream, json_array_get(candidates, i));
    fputc('\n', stream);
    findings_print_method(stream, json_object_get(tuning, "timing"));
    const json_t *notes = json_object_get(tuning, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        text_print(stream, json_string_value(json_array_get(notes, i)));
        fputc('\n', stream);
    }
    if (!json_is_true(json_object_get(tuning, "is_complete")))
        fputs("The time was up (tune_timeout_s), so this is the best so far.\n", stream);
    fputs("plan: ", stream);
    text_print(stream, text_in(tuning_chosen(tuning), "plan"));
    fputc('\n', stream);
}
