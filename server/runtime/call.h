/* One run of the Python program in child/: a JSON request in, a JSON answer out. */
#ifndef SERVER_RUNTIME_CALL_H
#define SERVER_RUNTIME_CALL_H

#include <jansson.h>

#include "server/runtime/process.h"
#include "server/runtime/workspace.h"

struct call {
    const char *python;
    const json_t *request;
    uint64_t timeout_s, memory_bytes;

    struct process_end end;
    json_t *answer;       /* The caller's to release. NULL unless the program ended well. */
    char last_words[256]; /* The last line of its standard error. */
};

MUST_CHECK enum status call_run(struct call *call, const struct workspace *workspace,
                                const struct watch *watch, struct error *err);

#endif
