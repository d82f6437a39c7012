#include "server/http/service.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/base/files.h"
#include "server/http/exchange.h"

#define CONNECTIONS_MAX 256U
#define IDLE_TIMEOUT_S 60U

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
static enum status start_daemon(struct service *service, const struct address *address,
                                struct error *err)
{
    int listener;
    if (listener_open(address, &listener, &service->address, err))
        return err->status;
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    service->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        exchange_step, &service->resources, MHD_OPTION_NOTIFY_COMPLETED, exchange_completed, NULL,
        MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    return service->daemon ? STATUS_OK : error_from_errno(err, "start the HTTP server");
}

enum status service_start(struct service *service, const struct config *config, struct error *err)
{
    struct resources *resources = &service->resources;
    struct address address;
    resources->config = config;
    if (address_parse(config->listen, &address, err) || prepare_data_dir(config->data_dir, err) ||
        pool_create((unsigned)config->workers, &resources->pool, err))
        return err->status;
    enum status status = queue_start(config, resources->pool, &resources->queue, err);
    if (!status && (status = start_daemon(service, &address, err)))
        queue_destroy(resources->queue);
    if (status)
        pool_destroy(resources->pool);
    return status;
}

void service_stop(struct service *service)
{
    /* In this order, because connection threads use the queue, and both wait for the pool. */
    queue_close(service->resources.queue);
    MHD_stop_daemon(service->daemon);
    queue_destroy(service->resources.queue);
    pool_destroy(service->resources.pool);
}
