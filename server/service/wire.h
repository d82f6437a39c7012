/* What libmicrohttpd does not offer of a connection's socket. */
#ifndef SERVER_SERVICE_WIRE_H
#define SERVER_SERVICE_WIRE_H

#include <netdb.h>
#include <stdbool.h>

#include <microhttpd.h>

/* Zeros where the kernel does not count. */
struct wire_progress {
    uint64_t written_bytes, acknowledged_bytes;
};

int wire_socket(struct MHD_Connection *connection);
struct wire_progress wire_progress(int socket);

/* The client's address as text; empty if it is unknown. */
void wire_peer(struct MHD_Connection *connection, char *text, socklen_t capacity);

/*
 * Answers while the request's body is still arriving, which libmicrohttpd cannot. `headers` gives
 * the headers alone. Nothing can be sent afterwards.
 */
bool wire_answer_early(struct MHD_Connection *connection, unsigned http_status,
                       struct MHD_Response *headers, const char *body, size_t size);

#endif
