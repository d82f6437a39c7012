#include "tests/fuzz/fuzz.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/config/file.h"
#include "server/sources/checks.h"

void expect(bool holds, const char *format, ...)
{
    if (holds)
        return;
    va_list args;
    va_start(args, format);
    fputs("ERROR: finding: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n", stderr);
    va_end(args);
    abort();
}

void expect_fair(enum status status, const struct error *err)
{
    if (status == STATUS_OK)
        return;
    expect(status == err->status && err->message[0], "%s has no message", status_code(status));
    expect(status != STATUS_INTERNAL && status != STATUS_IO, "%s: %s", status_code(status),
           err->message);
}

static bool have_seeds_ended;

bool is_reading_seeds(void)
{
    return !have_seeds_ended && getenv("FUZZ_HAS_SEEDS");
}

bool have_seeds_just_ended(void)
{
    bool was_reading = is_reading_seeds();
    have_seeds_ended = true;
    return was_reading;
}

int file_holding(const void *bytes, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    expect(fd >= 0 && (!size || pwrite(fd, bytes, size, 0) == (ssize_t)size), "no file in memory");
    return fd;
}

char *copy_of(const void *bytes, size_t size)
{
    char *copy = malloc(size);
    expect(copy, "no memory");
    return memcpy(copy, bytes, size);
}

enum status read_configuration(int fd, struct settings *settings, struct error *err)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (settings_init(settings, err) || settings_read_file(settings, path, err))
        return err->status;
    return sources_check_rules(settings->config.rules, path, err);
}
