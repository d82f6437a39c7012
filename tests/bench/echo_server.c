/*
 * echo_server PORT: the floor for an HTTP round trip. Spools each request body to a file under
 * $TMPDIR and sends it back, on 127.0.0.1, until it is killed.
 *
 * Whatever can make it fast does: large reads, sendfile, and no look at the multipart framing,
 * which comes back with the model.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CONNECTION_MEMORY_BYTES = 1 << 20 };

struct spool {
    int fd;
    uint64_t size_bytes;
};

static struct spool *spool_create(const char *folder)
{
    struct spool *spool = calloc(1, sizeof *spool);

    if (!spool)
        return NULL;
    spool->fd = open(folder, O_TMPFILE | O_RDWR, 0600);
    if (spool->fd < 0) {
        perror(folder);
        free(spool);
        return NULL;
    }
    return spool;
}

static bool spool_append(struct spool *spool, const char *data, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        ssize_t written = write(spool->fd, data + done, size_bytes - done);
        if (written < 0) {
            perror("spool");
            return false;
        }
        done += (size_t)written;
    }
    spool->size_bytes += size_bytes;
    return true;
}

static enum MHD_Result send_back(struct MHD_Connection *connection, struct spool *spool)
{
    struct MHD_Response *response = MHD_create_response_from_fd64(spool->size_bytes, spool->fd);

    if (!response)
        return MHD_NO;
    spool->fd = -1; /* The response closes it. */
    enum MHD_Result result = MHD_queue_response(connection, MHD_HTTP_OK, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result on_request(void *folder, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *data,
                                  size_t *size_bytes, void **state)
{
    (void)url;
    (void)method;
    (void)version;
    if (!*state) {
        *state = spool_create(folder);
        return *state ? MHD_YES : MHD_NO;
    }
    if (*size_bytes == 0)
        return send_back(connection, *state);
    if (!spool_append(*state, data, *size_bytes))
        return MHD_NO;
    *size_bytes = 0;
    return MHD_YES;
}

static void on_completed(void *unused, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode code)
{
    struct spool *spool = *state;

    (void)unused;
    (void)connection;
    (void)code;
    if (spool && spool->fd >= 0)
        close(spool->fd);
    free(spool);
}

static struct MHD_Daemon *start(uint16_t port, char *folder)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_SOCK_ADDR, 0, &address},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    /* On threads of its own, libmicrohttpd blocks SIGPIPE, and so dares to use sendfile. */
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG;

    return MHD_start_daemon(flags, port, NULL, NULL, on_request, folder, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL, MHD_OPTION_END);
}

int main(int argc, char **argv)
{
    char *folder = getenv("TMPDIR");

    if (argc != 2 || !folder) {
        (void)fputs("usage: TMPDIR=FOLDER echo_server PORT\n", stderr);
        return 2;
    }
    if (!start((uint16_t)strtoul(argv[1], NULL, 10), folder))
        return 1;
    for (;;)
        pause();
}
