#include "server/service/wire.h"

#include <linux/tcp.h>
#include <stdio.h>
#include <stdlib.h>

#include <gnutls/gnutls.h>

int wire_socket(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

struct wire_progress wire_progress(int socket)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 || !info.tcpi_bytes_sent)
        return (struct wire_progress){0};
    return (struct wire_progress){
        .written_bytes = info.tcpi_bytes_sent - info.tcpi_bytes_retrans + info.tcpi_notsent_bytes,
        .acknowledged_bytes = info.tcpi_bytes_acked,
    };
}

void wire_peer(struct MHD_Connection *connection, char *text, socklen_t capacity)
{
    const struct sockaddr *peer =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size =
        peer->sa_family == AF_INET6 ? sizeof(struct sockaddr_in6) : sizeof(struct sockaddr_in);
    if (getnameinfo(peer, size, text, capacity, NULL, 0, NI_NUMERICHOST) != 0)
        text[0] = '\0';
}

static enum MHD_Result print_header(void *out, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    fprintf(out, "%s: %s\r\n", name, value);
    return MHD_YES;
}

/* It never waits: a client that has no room for a short answer is not reading. */
static bool send_all(struct MHD_Connection *connection, const char *bytes, size_t size)
{
    const union MHD_ConnectionInfo *tls =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_GNUTLS_SESSION);
    while (size > 0) {
        ssize_t sent = tls ? gnutls_record_send(tls->tls_session, bytes, size)
                           : send(wire_socket(connection), bytes, size, MSG_NOSIGNAL);
        if (sent <= 0)
            return false;
        bytes += sent;
        size -= (size_t)sent;
    }
    return shutdown(wire_socket(connection), SHUT_WR) == 0;
}

bool wire_answer_early(struct MHD_Connection *connection, unsigned http_status,
                       struct MHD_Response *headers, const char *body, size_t size)
{
    char *message = NULL;
    size_t message_size;
    FILE *out = open_memstream(&message, &message_size);
    if (!out)
        return false;
    fprintf(out, "HTTP/1.1 %u %s\r\nConnection: close\r\nContent-Length: %zu\r\n", http_status,
            MHD_get_reason_phrase_for(http_status), size);
    MHD_get_response_headers(headers, print_header, out);
    fputs("\r\n", out);
    fwrite(body, 1, size, out);
    bool is_sent = fclose(out) == 0 && send_all(connection, message, message_size);
    free(message);
    return is_sent;
}
