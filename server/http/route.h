/* What a route implements, and what it is given. One thread handles an exchange throughout. */
#ifndef SERVER_HTTP_ROUTE_H
#define SERVER_HTTP_ROUTE_H

#include "server/http/problem.h"
#include "server/http/response.h"
#include "server/queue/queue.h"

/* Shared by all connections. */
struct resources {
    const struct config *config;
    struct queue *queue;
    struct gate *gate;
};

#define JOB_ID_BYTES 16
#define REQUEST_ID_LENGTH_MAX 64

/* One request and its answer. */
struct exchange {
    const struct resources *resources;
    struct MHD_Connection *connection;
    const struct route *route;
    char allowed[40];                  /* The methods that the path takes. */
    void *state;                       /* The route's own. */
    char job_id[2 * JOB_ID_BYTES + 1]; /* Of the job that the route made, or that the path names. */
    const char *file_name;             /* What the path has for {file}. */
    unsigned http_status;              /* Of a response that is no problem. It starts as 200. */
    struct problem problem;            /* Once set, it is the answer, and only `end` is called. */
    char request_id[REQUEST_ID_LENGTH_MAX + 1];
};

/* All steps but `respond` are optional. */
struct route {
    const char *method;
    const char *path; /* {id} stands for a job's id, a last {file} for a name. It may be shared. */
    void (*begin)(struct exchange *exchange);
    void (*receive)(struct exchange *exchange, const char *bytes, size_t size);
    struct MHD_Response *(*respond)(struct exchange *exchange);
    void (*end)(void *state);
};

extern const struct route route_optimize;
extern const struct route route_inspect;
extern const struct route route_passes;
extern const struct route route_health;
extern const struct route route_openapi;
extern const struct route route_ready;
extern const struct route route_metrics;
extern const struct route route_stats;
extern const struct route route_preflight;
extern const struct route route_dashboard;
extern const struct route route_static;
extern const struct route *const job_routes[]; /* It ends with NULL. */

static inline const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

/*
 * Call it after a wait of our own, which libmicrohttpd would take for the client's silence. It
 * starts its clock anew when a connection that had no timeout gets one.
 */
static inline void exchange_restart_timeout(const struct exchange *exchange)
{
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT, 0U);
    MHD_set_connection_option(exchange->connection, MHD_CONNECTION_OPTION_TIMEOUT,
                              (unsigned)exchange->resources->config->idle_timeout_s);
}

/* Tells the operator of a failure that is not the client's. */
void exchange_log(const struct exchange *exchange, const char *message);

#endif
