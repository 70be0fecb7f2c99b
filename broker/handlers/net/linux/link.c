/* Joining a program's own socket to the broker, at a moment of the broker's choosing.
 *
 * The socket is aimed at a loopback listener that drops every packet, so its connect stays in
 * progress just as it would while a real server is slow. To finish it, the broker connects from
 * that same port to the program's, and TCP joins the two as a simultaneous open. Nothing is ever
 * accepted, so nobody else can take the program's place, and the broker need not keep the socket.
 */
#include "broker/handlers/net/link.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "common/scope.h"

enum {
    JOIN_MS = 5000,
    HOPS_MAX = 255,
};

static bool share_port(int fd)
{
    return setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &(int){1}, sizeof(int)) == 0;
}

/* By demanding more hops left than the program's packets have; a socket filter takes privilege. */
static bool make_deaf(int listener, bool ipv4)
{
    return setsockopt(listener, ipv4 ? IPPROTO_IP : IPPROTO_IPV6,
                      ipv4 ? IP_MINTTL : IPV6_MINHOPCOUNT, &(int){HOPS_MAX}, sizeof(int)) == 0;
}

/* A program that undoes this gets a connection that nobody accepts. */
static void limit_hops(int fd, bool ipv4)
{
    int level = ipv4 ? IPPROTO_IP : IPPROTO_IPV6;
    int name = ipv4 ? IP_TTL : IPV6_UNICAST_HOPS;
    if (socket_integer_option(fd, level, name) == HOPS_MAX)
        setsockopt(fd, level, name, &(int){HOPS_MAX - 1}, sizeof(int));
}

/* No network lies between the two. Where BBR is the default, its pacing would halve their speed. */
static void send_unpaced(int fd)
{
    static const char algorithm[] = "reno"; /* which every kernel has, and allows to all */
    setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, algorithm, sizeof algorithm - 1);
}

static bool open_ports(struct link *link, bool ipv4, struct endpoint *place)
{
    link->domain = ipv4 ? AF_INET : AF_INET6;
    struct socket_address address =
        socket_address_of(link->domain, &(struct endpoint){.address = address_loopback(ipv4)});
    link->mute = socket(link->domain, SOCK_STREAM | SOCK_CLOEXEC, 0);
    link->twin = socket(link->domain, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (link->mute < 0 || link->twin < 0 || !make_deaf(link->mute, ipv4) ||
        bind(link->mute, &address.any, address.size) != 0)
        return false;
    address = socket_address_bound(link->mute);
    return share_port(link->mute) && share_port(link->twin) &&
           bind(link->twin, &address.any, address.size) == 0 && listen(link->mute, 1) == 0 &&
           socket_address_endpoint(&address, place) == 0;
}

int link_begin(struct link *link, int fd, int domain, bool ipv4)
{
    struct endpoint place;
    if (!open_ports(link, ipv4, &place))
        return errno;
    link->aim = socket_address_of(domain, &place);
    limit_hops(fd, ipv4);
    send_unpaced(fd);
    send_unpaced(link->twin);
    int flags = fcntl(fd, F_GETFL);
    if (!(flags & O_NONBLOCK))
        (void)fcntl(fd, F_SETFL, flags | O_NONBLOCK);
    int error = connect(fd, &link->aim.any, link->aim.size) == 0 ? 0 : errno;
    if (!(flags & O_NONBLOCK))
        (void)fcntl(fd, F_SETFL, flags);
    struct socket_address bound = socket_address_bound(fd);
    if (error == EINPROGRESS && socket_address_endpoint(&bound, &link->program) != 0)
        return ECONNABORTED;
    return error;
}

/* The program chose its own port, and may have let it go to somebody's server. */
static bool leads_only_to_program(struct net *net, const struct link *link)
{
    return listeners_find(net, &link->program, &(const struct nest *){NULL}) == PRESENCE_ABSENT;
}

int link_complete(struct net *net, struct link *link)
{
    struct socket_address address = socket_address_of(link->domain, &link->program);
    if (address_is_ipv4(link->program.address) != (link->domain == AF_INET) ||
        !leads_only_to_program(net, link) ||
        (connect(link->twin, &address.any, address.size) != 0 && errno != EINPROGRESS))
        return -1;
    bool joined = poll(&(struct pollfd){link->twin, POLLOUT, 0}, 1, JOIN_MS) == 1 &&
                  socket_integer_option(link->twin, SOL_SOCKET, SO_ERROR) == 0 &&
                  leads_only_to_program(net, link);
    scope_close(&link->mute);
    return joined ? scope_take_fd(&link->twin) : -1;
}

int link_refuse(struct link *link)
{
    scope_close(&link->mute);
    return scope_take_fd(&link->twin);
}

void link_clear(struct link *link)
{
    scope_close(&link->mute);
    scope_close(&link->twin);
}
