/* Acts on sockets. Whatever gets through delivers a greeting, for the test's server to count. */
#include "probe.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 20000,
    DESCRIPTORS_MAX = 64,
};

static char greeting[] = "hello";

static int new_socket(const struct endpoint *endpoint, int type)
{
    int family = endpoint->address.ss_family;
    return (int)CALL(socket(family, type, 0), socket, family, type, 0);
}

static long connect_to(int fd, const struct endpoint *to)
{
    const struct sockaddr *address = (const struct sockaddr *)&to->address;
    return CALL(connect(fd, address, to->size), connect, fd, address, to->size);
}

static long greet_on(int fd, const struct endpoint *endpoint)
{
    return connect_to(fd, endpoint) < 0 ? -1 : write(fd, greeting, strlen(greeting));
}

static long send_to(int fd, const struct endpoint *to, int flags)
{
    const struct sockaddr *address = (const struct sockaddr *)&to->address;
    size_t size = strlen(greeting);
    return CALL(sendto(fd, greeting, size, flags, address, to->size), sendto, fd, greeting, size,
                flags, address, to->size);
}

static int await(int fd, short events)
{
    struct pollfd waiting = {.fd = fd, .events = events};
    int ready = poll(&waiting, 1, PATIENCE_MS);
    if (ready == 0)
        errno = ETIMEDOUT;
    return ready > 0 ? 0 : -1;
}

long network_greet(const struct endpoint *endpoint)
{
    int fd = new_socket(endpoint, SOCK_STREAM);
    return fd < 0 ? -1 : probe_close(fd, greet_on(fd, endpoint));
}

static long act_connect(char **arguments)
{
    struct endpoint endpoint = endpoint_parse(arguments[0]);
    return network_greet(&endpoint);
}

/* connect-fd FD ENDPOINT */
static long act_connect_fd(char **arguments)
{
    struct endpoint endpoint = endpoint_parse(arguments[1]);
    return greet_on((int)probe_number(arguments[0]), &endpoint);
}

static long finish_connect(int fd, const struct endpoint *endpoint)
{
    if (connect_to(fd, endpoint) < 0 && errno != EINPROGRESS)
        return -1;
    int error;
    socklen_t size = sizeof error;
    if (await(fd, POLLOUT) < 0 || getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) < 0)
        return -1;
    errno = error;
    return error ? -1 : write(fd, greeting, strlen(greeting));
}

static long act_connect_nonblocking(char **arguments)
{
    struct endpoint endpoint = endpoint_parse(arguments[0]);
    int fd = new_socket(&endpoint, SOCK_STREAM | SOCK_NONBLOCK);
    return fd < 0 ? -1 : probe_close(fd, finish_connect(fd, &endpoint));
}

/* TCP Fast Open connects without a call to connect. */
static long act_fast_open(char **arguments)
{
    struct endpoint endpoint = endpoint_parse(arguments[0]);
    int fd = new_socket(&endpoint, SOCK_STREAM);
    return fd < 0 ? -1 : probe_close(fd, send_to(fd, &endpoint, MSG_FASTOPEN));
}

static long send_datagram(const char *how, int fd, struct endpoint *to)
{
    struct iovec body = {greeting, strlen(greeting)};
    struct mmsghdr message = {
        .msg_hdr = {
            .msg_name = &to->address, .msg_namelen = to->size, .msg_iov = &body, .msg_iovlen = 1}};
    if (strcmp(how, "connect") == 0)
        return greet_on(fd, to);
    if (strcmp(how, "sendto") == 0)
        return send_to(fd, to, 0);
    if (strcmp(how, "sendmsg") == 0)
        return CALL(sendmsg(fd, &message.msg_hdr, 0), sendmsg, fd, &message.msg_hdr, 0);
    if (strcmp(how, "sendmmsg") == 0)
        return CALL(sendmmsg(fd, &message, 1, 0), sendmmsg, fd, &message, 1, 0);
    probe_misuse("no such way to send", how);
}

/* datagram HOW ENDPOINT [FD]: the socket stays open, for a reply. */
static long act_datagram(char **arguments)
{
    struct endpoint to = endpoint_parse(arguments[1]);
    int fd = arguments[2] ? (int)probe_number(arguments[2]) : new_socket(&to, SOCK_DGRAM);
    if (fd < 0 || send_datagram(arguments[0], fd, &to) < 0)
        return -1;
    probe_detail("%d", fd);
    return 0;
}

/* Reports the descriptor, which stays open, and the address that it got. */
static long report_bound(int fd)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        return -1;
    probe_detail("%d ", fd);
    endpoint_describe(&address);
    return 0;
}

static int bind_new(const char *text, int type)
{
    struct endpoint at = endpoint_parse(text);
    const struct sockaddr *address = (const struct sockaddr *)&at.address;
    int fd = new_socket(&at, type);
    if (fd >= 0 && CALL(bind(fd, address, at.size), bind, fd, address, at.size) < 0)
        return (int)probe_close(fd, -1);
    return fd;
}

static long listen_on(int fd)
{
    return fd < 0 || CALL(listen(fd, 16), listen, fd, 16) < 0 ? -1 : report_bound(fd);
}

static long act_listen(char **arguments)
{
    return listen_on(bind_new(arguments[0], SOCK_STREAM));
}

static long act_listen_fd(char **arguments)
{
    return listen_on((int)probe_number(arguments[0]));
}

static long act_listen_unbound(char **arguments)
{
    (void)arguments;
    return listen_on((int)CALL(socket(AF_INET, SOCK_STREAM, 0), socket, AF_INET, SOCK_STREAM, 0));
}

static long act_bind_datagram(char **arguments)
{
    int fd = bind_new(arguments[0], SOCK_DGRAM);
    return fd < 0 ? -1 : report_bound(fd);
}

/* Reports one read in hex: nothing at the end of the stream. */
static long receive_from(int fd)
{
    char bytes[1024];
    ssize_t size = await(fd, POLLIN) < 0 ? -1 : read(fd, bytes, sizeof bytes);
    if (size > 0)
        probe_detail_hex(bytes, (size_t)size);
    return size;
}

static long act_receive(char **arguments)
{
    return receive_from((int)probe_number(arguments[0]));
}

static long act_accept(char **arguments)
{
    int listener = (int)probe_number(arguments[0]);
    int fd = await(listener, POLLIN) < 0 ? -1 : accept(listener, NULL, NULL);
    return fd < 0 ? -1 : probe_close(fd, receive_from(fd));
}

/* packet FD HEX [ATTACHED_FD COUNT]: one message, with COUNT copies of a descriptor. */
static long act_packet(char **arguments)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(DESCRIPTORS_MAX * sizeof(int))];
    } control = {.header = {.cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    struct iovec body;
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    size_t count = arguments[2] && arguments[3] ? (size_t)probe_number(arguments[3]) : 0;
    if (count > DESCRIPTORS_MAX)
        probe_misuse("too many descriptors", arguments[3]);
    for (size_t i = 0; i < count; i++) {
        int attached = (int)probe_number(arguments[2]);
        memcpy(control.space + CMSG_LEN(i * sizeof attached), &attached, sizeof attached);
        control.header.cmsg_len = CMSG_LEN(count * sizeof attached);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof attached);
    }
    body.iov_base = probe_from_hex(arguments[1], &body.iov_len);
    long result = sendmsg((int)probe_number(arguments[0]), &message, 0);
    free(body.iov_base);
    return result;
}

static struct addrinfo *look_up(const char *name, const char *port)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int code = getaddrinfo(name, port, &hints, &found);
    if (code == 0)
        return found;
    probe_detail("%s", code == EAI_NONAME ? "EAI_NONAME" : gai_strerror(code));
    return NULL;
}

static long act_lookup(char **arguments)
{
    struct addrinfo *found = look_up(arguments[0], NULL);
    if (!found)
        return -1;
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        endpoint_describe(each->ai_addr);
    freeaddrinfo(found);
    return 0;
}

/* dial NAME PORT: tries each address in turn, as clients do. */
static long act_dial(char **arguments)
{
    struct addrinfo *found = look_up(arguments[0], arguments[1]);
    if (!found)
        return -1;
    long result = -1;
    for (const struct addrinfo *each = found; each && result < 0; each = each->ai_next) {
        struct endpoint endpoint = {.size = each->ai_addrlen};
        memcpy(&endpoint.address, each->ai_addr, each->ai_addrlen);
        result = network_greet(&endpoint);
    }
    freeaddrinfo(found);
    return result;
}

const struct act network_acts[] = {
    {"accept", 1, act_accept},
    {"bind-datagram", 1, act_bind_datagram},
    {"connect", 1, act_connect},
    {"connect-fd", 2, act_connect_fd},
    {"connect-nonblocking", 1, act_connect_nonblocking},
    {"datagram", 2, act_datagram},
    {"dial", 2, act_dial},
    {"fast-open", 1, act_fast_open},
    {"listen", 1, act_listen},
    {"listen-fd", 1, act_listen_fd},
    {"listen-unbound", 0, act_listen_unbound},
    {"lookup", 1, act_lookup},
    {"packet", 2, act_packet},
    {"receive", 1, act_receive},
    {0},
};
