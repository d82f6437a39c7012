/*
 * Takes the place of the calls that change a file. They are defined here, where the allocators are
 * only wrapped, so that SQLite's calls arrive too. The C library's headers would rename them.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/types.h>

#include <linux/fcntl.h>

#include "tests/faults/faults.h"

int fcntl(int fd, int command, ...);

/* The next definition is a sanitizer's, or the C library's. */
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

/* Not a socket, an eventfd or the log. */
static bool is_on_disk(int fd)
{
    struct stat info;
    return faults->kind == FAULT_DISK && fd > 2 && fstat(fd, &info) == 0 &&
           (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode));
}

static bool fails(const char *call)
{
    if (!faults->error || !fault_strikes(FAULT_DISK, call))
        return false;
    errno = faults->error;
    return true;
}

/* For calls that take no room: they can begin a run of faults, but a full disk lets them pass. */
static bool fails_first(const char *call)
{
    return !faults->injected && fails(call);
}

static size_t shortened(const char *call, size_t size)
{
    return !faults->error && size > 1 && fault_strikes(FAULT_DISK, call) ? size / 2 : size;
}

#define WRITE(name, parameters, ...)                                                               \
    ssize_t name parameters                                                                        \
    {                                                                                              \
        if (is_on_disk(fd)) {                                                                      \
            if (fails(#name))                                                                      \
                return -1;                                                                         \
            size = shortened(#name, size);                                                         \
        }                                                                                          \
        return REAL(name)(__VA_ARGS__);                                                            \
    }

WRITE(write, (int fd, const void *bytes, size_t size), fd, bytes, size)
WRITE(pwrite64, (int fd, const void *bytes, size_t size, off_t at), fd, bytes, size, at)
WRITE(sendfile64, (int fd, int source, off_t *from, size_t size), fd, source, from, size)
WRITE(copy_file_range, (int source, off_t *from, int fd, off_t *at, size_t size, unsigned flags),
      source, from, fd, at, size, flags)

#define CHANGE(name, rule, parameters, ...)                                                        \
    int name parameters                                                                            \
    {                                                                                              \
        return rule(#name) ? -1 : REAL(name)(__VA_ARGS__);                                         \
    }

CHANGE(fallocate64, fails, (int fd, int mode, off_t at, off_t size), fd, mode, at, size)
CHANGE(ftruncate64, fails, (int fd, off_t size), fd, size)
CHANGE(mkostemp64, fails, (char *pattern, int flags), pattern, flags)
CHANGE(linkat, fails, (int folder, const char *from, int other, const char *to, int flags), folder,
       from, other, to, flags)
CHANGE(rename, fails_first, (const char *from, const char *to), from, to)
CHANGE(renameat2, fails_first,
       (int folder, const char *from, int other, const char *to, unsigned flags), folder, from,
       other, to, flags)

/* No test cuts the power, and real ones would take most of a sweep's time. */
#define SYNC(name)                                                                                 \
    int name(int fd)                                                                               \
    {                                                                                              \
        (void)fd;                                                                                  \
        return fails(#name) ? -1 : 0;                                                              \
    }

SYNC(fsync)
SYNC(fdatasync)

int open64(const char *path, int flags, ...)
{
    if (!(flags & (O_CREAT | __O_TMPFILE)))
        return REAL(open64)(path, flags);
    va_list args;
    va_start(args, flags);
    mode_t mode = va_arg(args, mode_t);
    va_end(args);
    return fails("open64") ? -1 : REAL(open64)(path, flags, mode);
}

/* As on Linux, the descriptor is gone even if it fails. */
int close(int fd)
{
    bool was_written = is_on_disk(fd) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
    int outcome = REAL(close)(fd);
    return was_written && fails_first("close") ? -1 : outcome;
}
