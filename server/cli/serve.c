/* onnxfuse serve: runs the HTTP service until a signal stops it. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "server/cli/command.h"
#include "server/cli/serve.h"
#include "server/cli/serve_args.h"
#include "server/config/data_dir.h"
#include "server/config/print.h"
#include "server/net/client.h"
#include "server/service/service.h"
#include "server/sources/checks.h"

enum status serve_check_rules(struct hook_rule *rules, const char *path, struct error *err)
{
    return sources_check_rules(rules, path, err);
}

/* Threads inherit the mask, so these signals can only end up in sigwait. */
static sigset_t block_stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static void announce(const struct config *config, const struct address *address)
{
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    printf("onnxfuse listening on %s://%s%s%s:%s\n", config->tls_cert_file ? "https" : "http",
           is_ipv6 ? "[" : "", address->host, is_ipv6 ? "]" : "", address->port);
    fflush(stdout);
}

static enum outcome serve(const struct config *config, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    sigset_t stop_signals = block_stop_signals();
    struct service service;
    if (net_init(config, err) || sources_check_settings(config, err) ||
        data_dir_create(config->data_dir, err) || service_start(&service, config, err))
        return OUTCOME_FAILED;
    announce(config, &service.address);
    int received;
    sigwait(&stop_signals, &received);
    service_stop(&service);
    return OUTCOME_DONE;
}

static enum outcome run(char **args, struct error *err)
{
    struct serve_args parsed;
    enum outcome outcome = OUTCOME_DONE;
    if (serve_args_parse(args, &parsed, err))
        outcome = OUTCOME_WRONG_USAGE;
    else if (parsed.prints_config)
        settings_print(&parsed.settings);
    else
        outcome = serve(&parsed.settings.config, err);
    settings_fini(&parsed.settings);
    return outcome;
}

const struct command command_serve = {
    .name = "serve",
    .synopsis = "serve [OPTIONS]",
    .summary = "Run the HTTP service.",
    .print_flags = serve_args_print_flags,
    .flag_names = serve_flag_names,
    .run = run,
};
