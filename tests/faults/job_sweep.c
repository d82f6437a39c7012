/*
 * Usage: job_sweep heap|disk STRIDE SCRIPT
 * Plays one of the fuzzer's scripts (tests/fuzz/job/script.h) with each early and every STRIDEth
 * later allocation or write failing in turn, and prints how many of those runs failed.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "server/base/json_read.h"
#include "tests/faults/faults.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/job/scene.h"

#define EARLY_CALLS 150 /* They read options and fetch, and their runs are short. */

int main(int argc, char **argv)
{
    json_t *script = argc == 4 ? json_load_file(argv[3], 0, NULL) : NULL;
    expect(script, "usage: job_sweep heap|disk STRIDE SCRIPT");
    bool is_heap = strcmp(argv[1], "heap") == 0;
    const char *cause = is_heap ? "out of memory" : strerror(ENOSPC);
    json_t *expected = scene_play(script, true);
    int failures = 0;
    faults->error = ENOSPC;
    faults->count = 1;
    do {
        faults->calls = faults->injected = 0;
        faults->kind = is_heap ? FAULT_HEAP : FAULT_DISK;
        json_t *outcome = scene_play(script, false);
        const char *detail = text_in(outcome, "detail"), *code = text_in(outcome, "code");
        bool names_cause = strstr(detail, cause) || strcmp(detail, SCAN_FAILED) == 0;
        /* A job that fails anyway may say less of why. */
        bool fails_alike = *detail && strcmp(code, text_in(expected, "code")) == 0;
        failures += names_cause;
        if (!names_cause && !fails_alike && !json_equal(outcome, expected))
            expect(false, "call %d (%s) gives\n%s\nin place of\n%s", faults->first, faults->call,
                   json_dumps(outcome, 0), json_dumps(expected, 0));
        json_decref(outcome);
        faults->first += faults->first < EARLY_CALLS ? 1 : (int)strtol(argv[2], NULL, 10);
    } while (faults->injected);
    printf("%d\n", failures);
    json_decref(expected);
    json_decref(script);
    return 0;
}
