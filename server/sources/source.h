/* All that the service knows of one place that models come from. list.h names every one. */
#ifndef SERVER_SOURCES_SOURCE_H
#define SERVER_SOURCES_SOURCE_H

#include "server/config/hook_rules.h"
#include "server/sources/hook.h"
#include "server/sources/origin.h"

/* Work that a replica which runs jobs does in the background, from its start on. */
struct chore {
    bool (*is_on)(const struct config *config);

    /* Does one round, and returns the pause before the next in milliseconds. */
    int64_t (*run)(const struct config *config, struct store *store,
                   const atomic_bool *is_stopping);
};

/* Only `name` and `fetch` are required, and `check_publish_to` beside a hook. */
struct source {
    /* An origin's "kind". With a hook, also that of /hooks/NAME, a rule's hook and a job's source.
     */
    const char *name;

    /* Refuses wrong settings at the start, whether the hook is on or not. */
    enum status (*check_settings)(const struct config *config, struct error *err);

    const struct hook *hook;
    enum status (*check_publish_to)(const char *publish_to, struct error *err);
    enum status (*check_options)(const struct options *options, struct error *err); /* A rule's. */
    bool always_publishes; /* Even by a rule without publish_to. */

    /*
     * The steps of an attempt. STATUS_UNREACHABLE from one puts the job off, so each must bear
     * being repeated. `fetch` gives the job its model and data; if it leaves job->model_fd at -1,
     * the job has succeeded. `publish` is called once the result has passed `require` and `verify`,
     * `explain` if any step has failed, to reword the error, and `end` if the run has a state.
     */
    enum status (*fetch)(struct origin_run *run, struct error *err);
    enum status (*publish)(struct origin_run *run, struct error *err);
    void (*explain)(struct origin_run *run, struct error *err);
    void (*end)(void *state);

    const struct chore *chore;
};

#endif
