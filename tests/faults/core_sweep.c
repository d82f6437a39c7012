/*
 * Usage: core_sweep arena|heap MODEL OPTIONS
 * Optimizes the model with its first allocation failing, then its second, until none is left, and
 * prints how many there were. One process does it all, as there are thousands.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "optimizer/optimizer.h"
#include "server/options/parser.h"
#include "server/options/presets.h"
#include "tests/faults/faults.h"

static _Noreturn void fail(const char *what)
{
    fprintf(stderr, "allocation %d (%s): %s\n", faults->first, faults->call, what);
    _exit(1);
}

static enum status optimize_into(int fd, const struct request *request, struct error *err)
{
    struct result *result;
    if (ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0)
        fail("cannot empty the result");
    enum status status = optimize(request, &result, err);
    if (!status)
        status = result_write(result, RESULT_MODEL, fd, err);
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

int main(int argc, char **argv)
{
    if (argc != 4)
        fail("usage: core_sweep arena|heap MODEL OPTIONS");
    struct request request = {.model_fd = open(argv[2], O_RDONLY | O_CLOEXEC),
                              .options = parse_options(argv[3])};
    int expected = memfd_create("expected", MFD_CLOEXEC);
    int actual = memfd_create("actual", MFD_CLOEXEC);
    struct error err;
    if (optimize_into(expected, &request, &err))
        fail(err.message);
    faults->kind = strcmp(argv[1], "arena") == 0 ? FAULT_ARENA : FAULT_HEAP;
    for (faults->count = 1;; faults->first++) {
        faults->calls = faults->injected = 0;
        enum status status = optimize_into(actual, &request, &err);
        if (status && (!faults->injected || !strstr(err.message, "out of memory")))
            fail(err.message);
        if (!status && !same_bytes(expected, actual))
            fail("the result differs");
        if (!faults->injected)
            break;
    }
    printf("%d\n", faults->first);
    return 0;
}
