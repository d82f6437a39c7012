#include "server/cli/local_verifier.h"

#include "server/base/files.h"
#include "server/cli/args.h"
#include "server/cli/args_config.h"
#include "server/config/environment.h"

enum status local_verifier_init(struct local_verifier *local, char **args, struct error *err)
{
    *local = (struct local_verifier){0};
    sigemptyset(&local->signals);
    if (settings_init(&local->settings, err) || args_read_config(args, &local->settings, err))
        return err->status;
    return args_extract(args, "verify-python", &local->python, err);
}

/* What nohup has us ignore stays ignored. */
static void choose_signals(sigset_t *signals)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction action;
        if (sigaction(fatal[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(signals, fatal[i]);
    }
}

enum status local_verifier_start(struct local_verifier *local, struct error *err)
{
    struct config *config = &local->settings.config;
    if (settings_read_environment(&local->settings, err) ||
        verifier_init(&local->verifier, config, temporary_folder(), err))
        return err->status;
    local->is_started = true;
    if (local->python)
        config->verify_python = local->python;
    choose_signals(&local->signals);
    local->verifier.signals = &local->signals;
    struct watch watch = verifier_watch(&local->verifier, NULL, -1);
    return verifier_check(&local->verifier, &watch, err);
}

void local_verifier_fini(struct local_verifier *local)
{
    if (local->is_started)
        verifier_fini(&local->verifier);
    settings_fini(&local->settings);
}
