/* onnxfuse serve: runs the HTTP service until a signal stops it. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "server/base/files.h"
#include "server/base/number.h"
#include "server/cli/args.h"
#include "server/cli/command.h"
#include "server/http/service.h"

#define DEFAULT_ADDRESS "127.0.0.1:8080"

static unsigned default_workers(void)
{
    cpu_set_t usable;
    int count = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
    return count < POOL_WORKERS_MAX ? (unsigned)count : POOL_WORKERS_MAX;
}

static enum status take_argument(void *context, const char *flag, const char *value,
                                 struct error *err)
{
    struct config *config = context;
    if (!flag)
        return error_set(err, STATUS_INVALID_OPTION, "serve takes only options, not \"%.200s\"",
                         value);
    if (strcmp(flag, "listen") == 0)
        return address_parse(config->listen = value, &(struct address){0}, err);
    unsigned workers = (unsigned)config->workers;
    if (strcmp(flag, "data_dir") == 0)
        config->data_dir = value;
    else if (!number_parse(value, 1, POOL_WORKERS_MAX, &workers))
        return error_set(err, STATUS_INVALID_OPTION,
                         "--workers takes a number from 1 to %d, not \"%.64s\"", POOL_WORKERS_MAX,
                         value);
    config->workers = workers;
    return STATUS_OK;
}

static enum status parse_config(char **args, struct config *config, struct error *err)
{
    struct names flags = {.kind = "option", .are_flags = true};
    names_add(&flags, "listen");
    names_add(&flags, "data_dir");
    names_add(&flags, "workers");
    config_init(config);
    config->data_dir = temporary_folder();
    config->workers = default_workers();

    return args_parse(args, &flags, take_argument, config, err);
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

static void announce(const struct address *address)
{
    bool is_ipv6 = strchr(address->host, ':') != NULL;
    printf("onnxfuse listening on http://%s%s%s:%s\n", is_ipv6 ? "[" : "", address->host,
           is_ipv6 ? "]" : "", address->port);
    fflush(stdout);
}

static enum outcome run(char **args, struct error *err)
{
    struct config config;
    if (parse_config(args, &config, err))
        return OUTCOME_WRONG_USAGE;

    signal(SIGPIPE, SIG_IGN);
    sigset_t stop_signals = block_stop_signals();
    struct service service;
    if (service_start(&service, &config, err))
        return OUTCOME_FAILED;
    announce(&service.address);
    int received;
    sigwait(&stop_signals, &received);
    service_stop(&service);
    return OUTCOME_DONE;
}

static void print_flags(void)
{
    puts("  --listen HOST:PORT  default " DEFAULT_ADDRESS "; port 0 picks a free one\n"
         "  --data-dir DIR      holds uploads while they are in use; default $TMPDIR or /tmp\n"
         "  --workers N         jobs that run at once; default one for each processor");
}

const struct command command_serve = {
    .name = "serve",
    .synopsis = "serve [OPTIONS]",
    .summary = "Run the HTTP service.",
    .print_flags = print_flags,
    .run = run,
};
