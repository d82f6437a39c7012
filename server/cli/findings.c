#include "server/cli/findings.h"

#include <stdbool.h>
#include <string.h>

#include "server/base/json_read.h"
#include "server/base/text.h"
#include "server/report/verdict.h"

static bool is_by_drift(const json_t *verification)
{
    return strcmp(text_in(verification, "judged_by"), "drift") == 0;
}

static void print_output(FILE *stream, const json_t *output)
{
    fprintf(stream, "  %-8s", json_is_true(json_object_get(output, "ok")) ? "ok" : "DIFFERS");
    if (json_is_number(json_object_get(output, "error")))
        fprintf(stream, "%8.1e  ", number_in(output, "error"));
    else
        fprintf(stream, "%8s  ", "-");
    text_print(stream, text_in(output, "name"));
    if (*text_in(output, "note")) {
        fputs(": ", stream);
        text_print(stream, text_in(output, "note"));
    }
    fputc('\n', stream);
}

static void print_set(FILE *stream, const json_t *set)
{
    text_print(stream, text_in(set, "name"));
    if (*text_in(set, "skipped")) {
        fputs("\n  skipped: ", stream);
        text_print(stream, text_in(set, "skipped"));
    }
    fputc('\n', stream);
    const json_t *outputs = json_object_get(set, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++)
        print_output(stream, json_array_get(outputs, i));
}

void findings_print_table(FILE *stream, const json_t *verification)
{
    const json_t *sets = json_object_get(verification, "sets");
    if (!json_array_size(sets))
        return;
    fprintf(stream, "  %-8s%8s  %s\n", "", is_by_drift(verification) ? "drift" : "error", "output");
    for (size_t i = 0; i < json_array_size(sets); i++)
        print_set(stream, json_array_get(sets, i));
    fputc('\n', stream);
}

void findings_print_verdict(FILE *stream, const json_t *verification)
{
    enum verdict verdict = verdict_of(verification);
    fprintf(stream, "%s (tolerance %g%s, ONNX Runtime ",
            verdict == VERDICT_NOT_VERIFIED ? "not verified" : verdict_name(verdict),
            number_in(verification, "tolerance"),
            is_by_drift(verification) ? " for relative drift" : "");
    text_print(stream, text_in(verification, "runtime"));
    fputs(*verdict_reason(verification) ? "): " : ")", stream);
    text_print(stream, verdict_reason(verification));
    fputc('\n', stream);
    const json_t *drift = json_object_get(verification, "drift");
    if (json_is_object(drift))
        fprintf(stream, "drift: relative %.2g, cosine %.2g, kl %.2g\n",
                number_in(drift, "relative"), number_in(drift, "cosine"), number_in(drift, "kl"));
    const json_t *timing = json_object_get(verification, "timing");
    if (!json_is_object(timing))
        return;
    fprintf(stream, "%.3f -> %.3f ms, speed-up %.2f +- %.2f\n", number_in(timing, "original_ms"),
            number_in(timing, "result_ms"), number_in(timing, "speedup"),
            number_in(timing, "spread"));
    findings_print_method(stream, timing);
}

void findings_print_method(FILE *stream, const json_t *timing)
{
    if (!json_is_object(timing))
        return;
    fputs("Timed on ", stream);
    text_print(stream, text_in(timing, "workload"));
    fprintf(stream, ", with %.0f thread of ", number_in(timing, "threads"));
    text_print(stream, text_in(timing, "processor"));
    fputs(".\n", stream);
}
