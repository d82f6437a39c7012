#include "server/service/service.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/base/text.h"
#include "server/monitor/log.h"
#include "server/monitor/metrics.h"
#include "server/service/exchange.h"

/* The watchdog holds max_connections. Those that it has closed count here until they are gone. */
#define CLOSING_CONNECTIONS_MAX 1024

/* The default of 32 KiB more than doubles the processor time that an upload takes. */
#define CONNECTION_MEMORY_BYTES ((size_t)1 << 20)

/* A folder that cannot take uploads should stop the start, not fail every request. */
static enum status prepare_data_dir(const char *folder, struct error *err)
{
    if (mkdir(folder, 0700) != 0 && errno != EEXIST)
        return file_error(err, "create", folder);
    int probe;
    if (file_open_nameless(folder, &probe, err))
        return err->status;
    close(probe);
    return STATUS_OK;
}

/* A thread for each connection, so that one client's slow disk write holds up no other. */
static enum status start_daemon(struct service *service, int listener, struct error *err)
{
    const struct config *config = service->resources.config;
    const struct tls *tls = &service->tls;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)config->max_connections + CLOSING_CONNECTIONS_MAX,
         NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, (intptr_t)config->idle_timeout_s, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        /* For plain HTTP the list ends here. */
        {tls->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, tls->key},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls->certificate},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    service->daemon = MHD_start_daemon(
        tls->key ? flags | MHD_USE_TLS : flags, 0, NULL, NULL, exchange_step, &service->resources,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        watchdog_notify, service->watchdog, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return service->daemon ? STATUS_OK : error_from_errno(err, "start the HTTP server");
}

/* Stored jobs resume only once nothing in the settings can fail the start. */
static enum status start_parts(struct service *service, struct error *err)
{
    struct resources *resources = &service->resources;
    const struct config *config = resources->config;
    struct address address;
    if (address_parse(config->listen, &address, err) ||
        tokens_init(&service->gate.tokens, config, err) || tls_init(&service->tls, config, err))
        return err->status;
    bool loopback_only = service->gate.tokens.count == 0 && !config->allow_unauthenticated;
    int listener;
    if (listener_open(&address, loopback_only, &listener, &service->address, err))
        return err->status;
    if (prepare_data_dir(config->data_dir, err) ||
        pool_create((unsigned)config->workers, &service->pool, err) ||
        watchdog_create(config, &service->watchdog, err) ||
        queue_start(config, service->pool, &resources->queue, err)) {
        close(listener);
        return err->status;
    }
    return start_daemon(service, listener, err);
}

/* In this order, because connection threads use the queue, and both wait for the pool. */
void service_stop(struct service *service)
{
    /* A connection's thread may be waiting for a worker that a stored job has. */
    if (service->resources.queue)
        queue_stop(service->resources.queue);
    if (service->daemon)
        MHD_stop_daemon(service->daemon);
    if (service->resources.queue)
        queue_destroy(service->resources.queue);
    if (service->watchdog)
        watchdog_destroy(service->watchdog);
    if (service->pool)
        pool_destroy(service->pool);
    tls_fini(&service->tls);
    tokens_fini(&service->gate.tokens);
}

enum status service_start(struct service *service, const struct config *config, struct error *err)
{
    *service = (struct service){.resources = {.config = config, .gate = &service->gate}};
    metrics_start();
    if (start_parts(service, err)) {
        service_stop(service);
        return err->status;
    }
    log_event(LOG_LEVEL_INFO, "started",
              json_pack("{ss ss ss so sb sb}", "version", ONNXFUSE_VERSION, "host",
                        service->address.host, "port", service->address.port, "data_dir",
                        text_to_json(config->data_dir), "tls", service->tls.key != NULL,
                        "needs_token", service->gate.tokens.count > 0));
    return STATUS_OK;
}

void service_close(struct service *service)
{
    atomic_store(&service->gate.is_draining, true);
    queue_close(service->resources.queue);
}

bool service_is_busy(struct service *service)
{
    return atomic_load(&service->gate.requests) > 0 ||
           runners_are_busy(queue_runners(service->resources.queue));
}
