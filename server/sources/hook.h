/* A registry's webhook. A route receives the body; a hook knows nothing of the HTTP server. */
#ifndef SERVER_SOURCES_HOOK_H
#define SERVER_SOURCES_HOOK_H

#include "server/sources/origin.h"

#define HOOK_BODY_MAX_BYTES ((size_t)1 << 20)

/* One request to a hook. */
struct hook_call {
    const struct config *config;
    struct store *store;
    const char *(*header)(const struct hook_call *call, const char *name); /* NULL if absent. */
    void *context;                                                         /* For `header`. */
    const char *body;
    size_t size;
    json_t *jobs;    /* The ids of the jobs that hook_enqueue made or found. */
    json_t *ignored; /* The reasons given to hook_ignore. */
};

struct hook {
    /* The hook is off, and answers 404, while this gives NULL. */
    const char *(*secret)(const struct config *config);

    /* NULL if the request is the registry's, else why not. It is then answered with 401. */
    const char *(*find_forgery)(const struct hook_call *call);

    /* Stores a job for each model that the event is about. The registry waits meanwhile. */
    enum status (*take)(struct hook_call *call, const json_t *event, struct error *err);
};

MUST_CHECK enum status hook_enqueue(struct hook_call *call, const struct origin_job *job,
                                    struct error *err);
MUST_CHECK enum status hook_ignore(struct hook_call *call, const char *reason, struct error *err);

/* Parses the body and hands it to the hook. The call must have passed find_forgery. */
MUST_CHECK enum status hook_take(const struct hook *hook, struct hook_call *call,
                                 struct error *err);

/* In a time that does not tell how much of it is right. `given` may be NULL. */
bool hook_secret_matches(const char *given, const char *secret);

#endif
