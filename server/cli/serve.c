/* onnxfuse serve: runs the HTTP service until a signal stops it. */
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "server/cli/command.h"
#include "server/cli/serve.h"
#include "server/cli/serve_args.h"
#include "server/config/data_dir.h"
#include "server/config/print.h"
#include "server/monitor/log.h"
#include "server/net/client.h"
#include "server/service/stopper.h"
#include "server/sources/checks.h"

enum status serve_check_rules(struct hook_rule *rules, const char *path, struct error *err)
{
    return sources_check_rules(rules, path, err);
}

static void announce(const struct config *config, const struct address *address)
{
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    printf("onnxfuse listening on %s://%s%s%s:%s\n", config->tls_cert_file ? "https" : "http",
           is_ipv6 ? "[" : "", address->host, is_ipv6 ? "]" : "", address->port);
    fflush(stdout);
}

static enum status serve_until_stopped(const struct config *config, struct stopper *stopper,
                                       struct error *err)
{
    if (stopper_start(stopper, err))
        return err->status;
    struct service service;
    if (net_init(config, err) || sources_check_settings(config, err) ||
        data_dir_create(config->data_dir, err) || service_start(&service, config, err)) {
        stopper_dismiss(stopper);
        return err->status;
    }
    atomic_store(&stopper->service, &service);
    announce(config, &service.address);
    stopper_see_out(stopper);
    return STATUS_OK;
}

static enum outcome serve(const struct config *config, struct error *err)
{
    signal(SIGPIPE, SIG_IGN);
    struct stopper stopper;
    stopper_block_signals(&stopper);
    log_set_level(config->log_level);
    enum status status = log_start(err);
    if (!status) {
        status = serve_until_stopped(config, &stopper, err);
        log_stop();
    }
    if (!status)
        return OUTCOME_DONE;
    stopper_unblock_signals(&stopper); /* Printing the cause may wait for a reader. */
    return OUTCOME_FAILED;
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
