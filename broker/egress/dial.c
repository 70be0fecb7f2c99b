#include "broker/egress/handshake.h"

#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "broker/egress/socket.h"
#include "common/clock.h"
#include "common/scope.h"

static struct dialled concluded(int *fd, int error)
{
    struct dialled result = {.fd = -1, .outcome = error ? DIAL_FAILED : DIAL_CONNECTED, error};
    if (error)
        (void)snprintf(result.reason, sizeof result.reason, "%s", strerror(error));
    else
        result.fd = scope_take_fd(fd);
    return result;
}

bool dial_ran_short(int error)
{
    return error == EMFILE || error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

int dial_begin(const struct endpoint *endpoint)
{
    struct socket_address address = socket_address_native(endpoint);
    AUTO_FD int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    socket_send_at_once(fd);
    bool is_begun = connect(fd, &address.any, address.size) == 0 || errno == EINPROGRESS;
    return is_begun ? scope_take_fd(&fd) : -1;
}

struct dialled dial_conclude(int begun, int timeout_ms)
{
    AUTO_FD int fd = begun;
    int error = fd < 0 ? errno : socket_await(fd, POLLOUT, clock_ms() + (uint64_t)timeout_ms);
    if (!error)
        getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return concluded(&fd, error);
}

struct dialled dial_endpoint(const struct endpoint *endpoint, int timeout_ms)
{
    return dial_conclude(dial_begin(endpoint), timeout_ms);
}

/* A Unix listener with a full backlog cannot be polled for, but a blocking connect can time out. */
static struct dialled dial_socket(const char *path, int timeout_ms)
{
    struct socket_address address = {.local.sun_family = AF_UNIX};
    (void)snprintf(address.local.sun_path, sizeof address.local.sun_path, "%s", path);
    struct timeval limit = clock_interval((uint64_t)timeout_ms);
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool connected =
        fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0 &&
        connect(fd, &address.any, sizeof address.local) == 0 && fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
    return concluded(&fd, connected ? 0 : errno);
}

struct dialled dial_each(const struct lookup *lookup, uint16_t port, int timeout_ms)
{
    uint64_t deadline = clock_ms() + (uint64_t)timeout_ms;
    struct dialled result = concluded(&(int){-1}, EHOSTUNREACH);
    for (size_t i = 0; i < lookup->count && result.fd < 0; i++) {
        uint64_t now = clock_ms();
        uint64_t share = now < deadline ? (deadline - now) / (lookup->count - i) : 0;
        result = dial_endpoint(&(struct endpoint){lookup->addresses[i], port, false}, (int)share);
    }
    return result;
}

static struct dialled dial_site(const struct site *site, int timeout_ms)
{
    struct lookup lookup = {{site->endpoint.address}, 1};
    int error = site->name[0] ? resolve_as_given(site->name, &lookup) : 0;
    struct dialled result = dial_each(&lookup, site->endpoint.port, timeout_ms);
    if (error)
        (void)snprintf(result.reason, sizeof result.reason, "%s", gai_strerror(error));
    return result;
}

struct dialled dial_proxy(const struct upstream *upstream, int timeout_ms)
{
    struct handshake handshake = {.upstream = upstream, .result.fd = -1};
    if (upstream->kind == UPSTREAM_UNUSABLE) {
        handshake_fail(&handshake, DIAL_NO_UPSTREAM, ECONNREFUSED, "cannot be used");
        return handshake.result;
    }
    handshake.result = upstream->path ? dial_socket(upstream->path, timeout_ms)
                                      : dial_site(&upstream->site, timeout_ms);
    if (handshake.result.fd < 0)
        handshake_fail(&handshake, DIAL_NO_UPSTREAM, ECONNREFUSED, "cannot be reached: %s",
                       handshake.result.reason);
    return handshake.result;
}

struct dialled dial_upstream(const struct upstream *upstream, const struct site *site,
                             int timeout_ms)
{
    struct handshake handshake = {upstream, site, clock_ms() + (uint64_t)timeout_ms, {0}};
    handshake.result = dial_proxy(upstream, timeout_ms);
    if (handshake.result.fd >= 0 &&
        !(upstream->kind == UPSTREAM_SOCKS ? handshake_socks : handshake_http)(&handshake))
        scope_close(&handshake.result.fd);
    return handshake.result;
}
