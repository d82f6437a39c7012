/* Which call is to fail. A test sets it from outside, through the file that ONNXFUSE_FAULTS names.
 */
#ifndef TESTS_FAULTS_FAULTS_H
#define TESTS_FAULTS_FAULTS_H

#include <stdatomic.h>
#include <stdbool.h>

enum fault_kind { FAULT_NONE, FAULT_ARENA, FAULT_HEAP, FAULT_DISK };

/* injection.py has the same layout. */
struct faults {
    atomic_int kind;
    atomic_int first, count; /* Calls of that kind are numbered from 0, and these of them fail. */
    atomic_int error;        /* The errno of a disk's fault, or 0 to write only a part. */
    atomic_int calls, injected;
    char call[32]; /* The name of the first that failed. */
    char only[32]; /* If it is set, only calls of this name are counted until one has failed. */
};

extern struct faults *faults;

/* Counts a call, and tells whether it is to fail. */
bool fault_strikes(enum fault_kind kind, const char *call);

#endif
