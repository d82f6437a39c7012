#include "server/base/system.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>

#ifdef __linux__
#include <sys/eventfd.h>
#include <sys/prctl.h>
#else
#include <uv.h>
#endif

bool names_swap(const char *first, const char *second)
{
#ifdef RENAME_EXCHANGE
    return renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0;
#else
    (void)first;
    (void)second;
    return false;
#endif
}

void descriptors_close_from(int lowest)
{
#if defined __GLIBC__ && __GLIBC_MINOR__ >= 34
    closefrom(lowest);
#else
    /* The limit may be a billion. Ours close on exec, and inherited ones have low numbers. */
    for (int fd = lowest; fd < 1 << 16; fd++)
        close(fd);
#endif
}

void tickets_fini(const struct tickets *tickets)
{
    close(tickets->fd);
    if (tickets->give_fd != tickets->fd)
        close(tickets->give_fd);
}

#ifdef __linux__

unsigned processor_count(void)
{
    cpu_set_t usable;
    return sched_getaffinity(0, sizeof usable, &usable) == 0 ? (unsigned)CPU_COUNT(&usable) : 1;
}

bool blocks_reserve(int fd, off_t size)
{
    errno = posix_fallocate(fd, 0, size);
    return !errno;
}

void blocks_release(int fd, off_t offset, off_t size)
{
    fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, size);
}

bool die_with_parent(pid_t parent)
{
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent;
}

bool tickets_init(struct tickets *tickets, unsigned count)
{
    tickets->fd = tickets->give_fd = eventfd(count, EFD_SEMAPHORE | EFD_NONBLOCK | EFD_CLOEXEC);
    return tickets->fd >= 0;
}

void tickets_give(const struct tickets *tickets)
{
    eventfd_write(tickets->give_fd, 1);
}

bool tickets_take(const struct tickets *tickets)
{
    eventfd_t ticket;
    return eventfd_read(tickets->fd, &ticket) == 0;
}

#else

unsigned processor_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

bool blocks_reserve(int fd, off_t size)
{
    return ftruncate(fd, size) == 0;
}

void blocks_release(int fd, off_t offset, off_t size)
{
    (void)fd;
    (void)offset;
    (void)size;
}

bool die_with_parent(pid_t parent)
{
    return getppid() == parent;
}

/* A byte in a pipe for each. */
bool tickets_init(struct tickets *tickets, unsigned count)
{
    int ends[2];
    errno = -uv_pipe(ends, UV_NONBLOCK_PIPE, UV_NONBLOCK_PIPE);
    if (errno)
        return false;
    *tickets = (struct tickets){ends[0], ends[1]};
    while (count--)
        tickets_give(tickets);
    return true;
}

void tickets_give(const struct tickets *tickets)
{
    ssize_t ignored = write(tickets->give_fd, "", 1);
    (void)ignored;
}

bool tickets_take(const struct tickets *tickets)
{
    char ticket;
    return read(tickets->fd, &ticket, 1) == 1;
}

#endif
