/* What systems do in different ways. Linux has its own calls; the others get those of POSIX. */
#ifndef SERVER_BASE_SYSTEM_H
#define SERVER_BASE_SYSTEM_H

#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <unistd.h>

#ifdef __linux__
#define POLL_HANG_UP POLLRDHUP /* The peer has closed at least its sending side. */
#define DESCRIPTOR_FOLDER "/proc/self/fd/"
#else
#define POLL_HANG_UP POLLHUP
#define DESCRIPTOR_FOLDER "/dev/fd/"
extern char **environ;
#endif

/* Those that this process may run on. */
unsigned processor_count(void);

/* Exchanges two names in one step. False if the system or the file system cannot. */
bool names_swap(const char *first, const char *second);

/* Gives a new file its size, and where possible its blocks. On failure errno says why. */
bool blocks_reserve(int fd, off_t size);

/* Gives back the blocks of a range that is no longer needed, where files can have holes. */
void blocks_release(int fd, off_t offset, off_t size);

/* These two are for a child between fork and exec. */
void descriptors_close_from(int lowest);
bool die_with_parent(pid_t parent); /* Only Linux sees to it. False if it is too late. */

/* A semaphore that can be awaited with poll: `fd` is readable while the count is above 0. */
struct tickets {
    int fd, give_fd;
};

bool tickets_init(struct tickets *tickets, unsigned count); /* On failure errno says why. */
void tickets_fini(const struct tickets *tickets);
void tickets_give(const struct tickets *tickets);
bool tickets_take(const struct tickets *tickets); /* It does not wait. */

#endif
