/* A child that answers each line of JSON with one of its own, and may crash, hang or eat memory. */
#ifndef SERVER_RUNTIME_PROCESS_H
#define SERVER_RUNTIME_PROCESS_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "optimizer/base/status.h"

/* The reasons to give up, which every wait looks for. */
struct watch {
    atomic_bool *cancel;     /* Optional. The other reasons set it too. */
    int client_socket;       /* Its peer's hang-up is a reason. -1 for none. */
    const sigset_t *signals; /* Optional. Blocked ones, whose arrival is a reason. */
};

/* Waits for a moment, or until `fd` (which may be -1) is readable. Fails with STATUS_CANCELLED. */
MUST_CHECK enum status watch_pause(const struct watch *watch, int fd, struct error *err);

/* The exit status if the program could not be started, as in a shell. */
#define PROCESS_NOT_STARTED 127

struct ending {
    enum { ENDING_EXIT, ENDING_SIGNAL, ENDING_TIME, ENDING_MEMORY } kind;
    int number;           /* The exit status or the signal. */
    char last_words[256]; /* The last line of its standard error. */
};

/* The caller sets the first four members and zeroes the rest. */
struct process {
    const struct watch *watch;
    double deadline_s;     /* For an answer, on the monotonic clock. */
    uint64_t memory_bytes; /* Resident, and backed by no file. */
    uint64_t file_bytes;   /* If it must write a larger file than it may print. Optional. */

    pid_t pid;  /* 0 unless it is started. */
    int socket; /* To its standard input and output. */
    int log_fd; /* Its standard error. It gets no other file. */
    struct ending ending;
};

/*
 * `args` ends in NULL, and its first is looked up in PATH. `home` is its HOME and TMPDIR.
 * It does not outlive the calling thread.
 */
MUST_CHECK enum status process_start(struct process *process, const char *const *args,
                                     const char *home, struct error *err);

bool process_is_alive(const struct process *process);

/*
 * Releases `request`, of which NULL means that memory ran out. `answer` is a new object, or NULL if
 * the process gave none: then it is stopped, and `ending` says why. A failure stops it too.
 */
MUST_CHECK enum status process_ask(struct process *process, json_t *request, json_t **answer,
                                   struct error *err);

/* Leaves nothing of its process group. It need not be started. */
void process_stop(struct process *process);

#endif
