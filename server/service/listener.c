#include "server/service/listener.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "server/base/files.h"

static bool read_address(int fd, struct address *address)
{
    struct sockaddr_storage storage;
    socklen_t size = sizeof storage;
    return getsockname(fd, (struct sockaddr *)&storage, &size) == 0 &&
           getnameinfo((struct sockaddr *)&storage, size, address->host, sizeof address->host,
                       address->port, sizeof address->port, NI_NUMERICHOST | NI_NUMERICSERV) == 0;
}

/* Returns -1 and sets errno on failure. */
static int listen_on(const struct addrinfo *info, struct address *bound)
{
    int fd = socket(info->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    int on = 1; /* A restart must not have to wait for the last run's connections to time out. */
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, info->ai_addr, info->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0 &&
        read_address(fd, bound))
        return fd;
    int cause = errno;
    close(fd);
    errno = cause;
    return -1;
}

static bool is_loopback(const struct addrinfo *info)
{
    if (info->ai_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)info->ai_addr)->sin6_addr);
    in_addr_t address = ntohl(((const struct sockaddr_in *)info->ai_addr)->sin_addr.s_addr);
    return address >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool are_all_loopback(const struct addrinfo *info)
{
    for (; info; info = info->ai_next) {
        if (!is_loopback(info))
            return false;
    }
    return true;
}

enum status listener_open(const struct address *address, bool loopback_only, int *fd,
                          struct address *bound, struct error *err)
{
    char name[300];
    snprintf(name, sizeof name, "%.255s port %s", address->host, address->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int failure = getaddrinfo(address->host, address->port, &hints, &found);
    if (failure)
        return error_set(err, STATUS_IO, "cannot listen on %s: %s", name, gai_strerror(failure));
    if (loopback_only && !are_all_loopback(found)) {
        freeaddrinfo(found);
        return error_set(err, STATUS_INVALID_OPTION,
                         "will not listen on %s without a token, since other machines could reach "
                         "it; set ONNXFUSE_TOKEN or --token-file, or else --allow-unauthenticated",
                         name);
    }

    /* "localhost" may stand for an IPv6 address that the machine does not have. */
    const struct addrinfo *info = found;
    do {
        *fd = listen_on(info, bound);
        info = info->ai_next;
    } while (*fd < 0 && errno != EADDRINUSE && info);
    enum status status = *fd < 0 ? file_error(err, "listen on", name) : STATUS_OK;
    freeaddrinfo(found);
    return status;
}
