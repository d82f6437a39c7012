/* The means to verify: an interpreter that has ONNX Runtime, and turns at using it. */
#ifndef SERVER_RUNTIME_VERIFIER_H
#define SERVER_RUNTIME_VERIFIER_H

#include <pthread.h>

#include "optimizer/api/options.h"
#include "server/base/system.h"
#include "server/config/config.h"
#include "server/runtime/process.h"
#include "server/runtime/workspace.h"

/* Any thread may use it. */
struct verifier {
    const struct config *config;
    const char *folder;      /* Where the workspaces go. */
    const sigset_t *signals; /* Optional. They are blocked while there is a workspace to remove. */
    struct tickets turns;    /* Counts the verifications that may still start. */
    pthread_mutex_t lock;    /* Guards what follows, which is fixed once is_working is set. */
    bool is_working;
    struct path python;
    char runtime[64]; /* Its version. */
    struct error failure;
    double retry_s;
};

/* Also removes what a crash has left in the folder. */
MUST_CHECK enum status verifier_init(struct verifier *verifier, const struct config *config,
                                     const char *folder, struct error *err);
void verifier_fini(struct verifier *verifier);

struct watch verifier_watch(const struct verifier *verifier, atomic_bool *cancel,
                            int client_socket);

/* Fails with STATUS_NO_VERIFIER unless the interpreter works. It is tried until it has once. */
MUST_CHECK enum status verifier_check(struct verifier *verifier, const struct watch *watch,
                                      struct error *err);

/* Checks, waits for a turn and makes a workspace. verifier_leave undoes it. */
MUST_CHECK enum status verifier_enter(struct verifier *verifier, const struct watch *watch,
                                      struct workspace *workspace, struct error *err);
void verifier_leave(struct verifier *verifier, struct workspace *workspace);

/* The same without a turn, for a search. */
MUST_CHECK enum status verifier_open(struct verifier *verifier, const struct watch *watch,
                                     struct workspace *workspace, struct error *err);
void verifier_close(struct workspace *workspace);

/* Waits until no other search uses the folder, in any process. To close `turn_fd` ends the turn. */
MUST_CHECK enum status verifier_await_search(const struct verifier *verifier,
                                             const struct watch *watch, int *turn_fd,
                                             struct error *err);

/* Tells one who did not ask for verification which option misses a verifier. Returns the status. */
enum status verifier_reword(const char *option, struct error *err);

/* Starts the workspace's program in the interpreter. */
MUST_CHECK enum status verifier_start(const struct verifier *verifier,
                                      const struct workspace *workspace, struct process *process,
                                      struct error *err);

#endif
