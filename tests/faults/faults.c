#include "tests/faults/faults.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct faults own;
struct faults *faults = &own;

__attribute__((constructor)) static void share_with_the_test(void)
{
    const char *path = getenv("ONNXFUSE_FAULTS");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *shared = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED) {
        perror(path);
        abort();
    }
    close(fd);
    faults = shared;
}

bool fault_strikes(enum fault_kind kind, const char *call)
{
    if (faults->kind != (int)kind)
        return false;
    if (*faults->only && !faults->injected && strcmp(call, faults->only) != 0)
        return false;
    int place = faults->calls++ - faults->first;
    if (place < 0 || place >= faults->count)
        return false;
    if (place == 0)
        snprintf(faults->call, sizeof faults->call, "%s", call);
    faults->injected++;
    return true;
}
