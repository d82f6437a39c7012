/* One run of the Python program in child/: a JSON request in, a JSON answer out. */
#ifndef SERVER_VERIFY_CALL_H
#define SERVER_VERIFY_CALL_H

#include <jansson.h>

#include "server/verify/process.h"
#include "server/verify/workspace.h"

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
