/* What a request leaves in the log and in the metrics. */
#ifndef SERVER_SERVICE_TRACE_H
#define SERVER_SERVICE_TRACE_H

#include "server/http/route.h"

/* Neither the query nor a header is kept, since they may hold secrets. */
struct trace {
    char method[16], path[200];
    double start_s;
    uint64_t written_before_bytes; /* By earlier requests on the connection. */
    uint64_t received_bytes;
    unsigned http_status; /* 0 until there is an answer. */
};

/* Also gives the exchange its request id. */
void trace_begin(struct trace *trace, struct exchange *exchange, const char *method,
                 const char *path);

void trace_end(const struct trace *trace, const struct exchange *exchange, bool is_complete);

#endif
