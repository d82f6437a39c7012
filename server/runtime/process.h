/* Runs a program that may crash, hang or eat memory, and learns how it ended. */
#ifndef SERVER_RUNTIME_PROCESS_H
#define SERVER_RUNTIME_PROCESS_H

#include <stdint.h>

#include "server/runtime/watch.h"

struct process {
    const char *const *args; /* Ends in NULL. The first is looked up in PATH. */
    const char *home;        /* Its HOME and TMPDIR. */
    int streams[3];          /* Its standard input, output and error. It gets no other file. */
    uint64_t timeout_s;
    uint64_t memory_bytes; /* Resident, and backed by no file. */
};

enum ending { ENDING_EXIT, ENDING_SIGNAL, ENDING_TIME, ENDING_MEMORY };

/* The exit status if the program could not be started, as in a shell. */
#define PROCESS_NOT_STARTED 127

struct process_end {
    enum ending kind;
    int number; /* The exit status or the signal. */
};

/* Nothing is left of its process group on return, and it does not outlive the calling thread. */
MUST_CHECK enum status process_run(const struct process *process, const struct watch *watch,
                                   struct process_end *end, struct error *err);

#endif
