/*
 * Usage: core_sweep arena|heap|disk MODEL OPTIONS
 * Optimizes the model with its first allocation or write failing, then its second, until none is
 * left, and prints how many there were, and the passes that rewrote something. One process does it
 * all, as there are thousands. Samples are made up.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "optimizer/optimizer.h"
#include "server/base/files.h"
#include "server/job/job.h"
#include "server/options/parser.h"
#include "server/options/presets.h"
#include "tests/faults/faults.h"
#include "tests/fuzz/statistics.h"

static struct report last_report; /* For its counters. */

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "call %d (%s): %s\n", faults->first, faults->call, what);
    _exit(1);
}

static enum status open_spill(void *context, int *fd, struct error *err)
{
    (void)context;
    return file_open_nameless(temporary_folder(), fd, err);
}

static enum status optimize_into(int fd, const struct request *request, struct error *err)
{
    struct result *result;
    enum status status = optimize(request, &result, err);
    if (!status) {
        last_report = *result_report(result);
        status = result_write(result, RESULT_MODEL, fd, err);
    }
    if (!status && result_size(result, RESULT_DATA))
        status = result_write(result, RESULT_DATA, fd, err);
    result_destroy(result);
    return status;
}

static bool same_bytes(int fd, int other_fd)
{
    char block[4096];
    char other[sizeof block];
    for (off_t at = 0;; at += (off_t)sizeof block) {
        ssize_t size = pread(fd, block, sizeof block, at);
        if (size != pread(other_fd, other, sizeof other, at) || size < 0 ||
            memcmp(block, other, (size_t)size) != 0)
            return false;
        if (size == 0)
            return true;
    }
}

static struct options parse_options(const char *json)
{
    struct option_parser parser = {0};
    struct options options;
    struct error err;
    if (presets_define_built_in(&err) ||
        option_parser_add(&parser, "options", json, strlen(json), &err) ||
        option_parser_finish(&parser, &options, &err))
        fail(err.message);
    option_parser_fini(&parser);
    return options;
}

static int sweep(enum fault_kind kind, const struct request *request)
{
    int expected = memfd_create("expected", MFD_CLOEXEC);
    struct error err;
    if (optimize_into(expected, request, &err))
        fail(err.message);
    const char *cause = kind == FAULT_DISK ? strerror(ENOSPC) : "out of memory";
    faults->error = ENOSPC;
    faults->count = 1;
    for (faults->first = 0;; faults->first++) {
        int actual = memfd_create("actual", MFD_CLOEXEC);
        faults->calls = faults->injected = 0;
        faults->kind = (int)kind;
        enum status status = optimize_into(actual, request, &err);
        faults->kind = FAULT_NONE;
        if (status && (!faults->injected || !strstr(err.message, cause)))
            fail(err.message);
        if (!status && !same_bytes(expected, actual))
            fail("the result differs");
        close(actual);
        if (!faults->injected)
            return faults->first;
    }
}

/* The caller destroys the result, which has the probes. */
static struct result *answer_probes(struct request request, struct answers *answers)
{
    struct result *probing;
    struct error err;
    request.probes = true;
    if (optimize(&request, &probing, &err))
        fail(err.message);
    *answers =
        (struct answers){memfd_create("statistics", MFD_CLOEXEC), result_report(probing)->probes};
    float *numbers = calloc(1, answers->probes.size_bytes + 1);
    make_up_statistics(&answers->probes, 1, numbers);
    if (file_write(answers->fd, "the statistics", numbers, answers->probes.size_bytes, &err))
        fail(err.message);
    free(numbers);
    return probing;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage: core_sweep arena|heap|disk MODEL OPTIONS");
    enum fault_kind kind = strcmp(argv[1], "arena") == 0  ? FAULT_ARENA
                           : strcmp(argv[1], "heap") == 0 ? FAULT_HEAP
                                                          : FAULT_DISK;
    struct request request = {.model_fd = open(argv[2], O_RDONLY | O_CLOEXEC),
                              .options = parse_options(argv[3]),
                              .open_spill = open_spill};
    struct result *probing = NULL;
    struct answers answers;
    int count = 0;
    if (wants_statistics(&request.options)) {
        probing = answer_probes(request, &answers);
        request.probes = true;
        count = sweep(kind, &request);
        request.probes = false;
        request.statistics = &answers;
    }
    printf("%d", count + sweep(kind, &request));
    for (size_t i = 0; i < pass_count(); i++)
        if (last_report.counters[i])
            printf(" %s", pass_at(i)->name);
    result_destroy(probing);
    return 0;
}
