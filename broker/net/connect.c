/* connect. The address that was decided on is the broker's copy, and so is the one it dials. */
#include "broker/net/datagram.h"

#include <fcntl.h>

#include "common/scope.h"

struct dialling {
    int fd;
    const struct socket_address *address;
};

static long dial_now(void *argument)
{
    const struct dialling *dialling = argument;
    return connect(dialling->fd, &dialling->address->any, dialling->address->size);
}

struct answer connect_dial(struct caller *caller, int fd, const struct socket_address *address)
{
    struct dialling dialling = {fd, address};
    bool blocks = !(fcntl(fd, F_GETFL) & O_NONBLOCK);
    return answer_result(blocks ? caller_blocking(caller, dial_now, &dialling)
                                : dial_now(&dialling));
}

static int permit_endpoint(struct net *net, struct caller *caller, const struct endpoint *endpoint)
{
    if (net->decoy_port && endpoint->port == net->decoy_port)
        return EACCES;
    bool loopback = address_classify(endpoint->address) == ADDRESS_LOOPBACK;
    struct verdict verdict = names_decide(net, endpoint, false);
    enum presence listener = (!verdict.allowed || verdict.observed) && loopback
                                 ? listeners_find(net, endpoint)
                                 : PRESENCE_FOREIGN;
    if (listener == PRESENCE_OWN)
        verdict = names_decide(net, endpoint, true);
    /* Waiting for one's own server to come up is no denial. */
    verdict.harmless = listener == PRESENCE_ABSENT;
    if (names_defer(net, caller_identity(caller), endpoint, &verdict))
        return EACCES;
    names_record(net, caller_identity(caller), endpoint, verdict);
    return verdict.allowed ? 0 : verdict.harmless ? ECONNREFUSED : EACCES;
}

struct answer connect_to_nobody(struct caller *caller, int fd, int domain, struct endpoint near)
{
    struct endpoint endpoint = {.address = address_loopback(address_is_ipv4(near.address))};
    struct socket_address address = socket_address_of(domain, &endpoint);
    AUTO_FD int holder = socket(domain, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (bind(holder, &address.any, address.size) != 0)
        return answer_errno(ECONNREFUSED);
    address = socket_address_bound(holder);
    return connect_dial(caller, fd, &address);
}

static bool is_own_listener(struct net *net, const struct endpoint *endpoint)
{
    return address_classify(endpoint->address) == ADDRESS_LOOPBACK &&
           listeners_find(net, endpoint) == PRESENCE_OWN;
}

static struct answer connect_ip(struct net *net, const struct request *request, int fd,
                                struct socket_address *address)
{
    struct endpoint endpoint;
    int error = socket_address_destination(address, &endpoint);
    if (!error)
        error = provisional_redeem(net, request->caller, address, &endpoint);
    if (!error)
        error = permit_endpoint(net, request->caller, &endpoint);
    if (error == ECONNREFUSED)
        return connect_to_nobody(request->caller, fd, address->any.sa_family, endpoint);
    if (error)
        return answer_errno(error);
    if (net->relays) {
        struct route_taken route = names_route(net, &endpoint);
        if (passage_is_needed(net, &route) && !is_own_listener(net, &endpoint))
            return passage_connect(net, request->caller, fd, address->any.sa_family, &route);
    }
    return connect_dial(request->caller, fd, address);
}

static struct answer connect_local(struct net *net, const struct request *request,
                                   const struct held *held, const struct socket_address *address)
{
    AUTO_REACH struct reach reach = {.pin = -1};
    int error = local_reach(net, request, held->type, address, &reach);
    return error ? answer_errno(error) : connect_dial(request->caller, held->fd, &reach.address);
}

struct answer net_connect(struct net *net, const struct request *request)
{
    AUTO_HELD struct held held = HELD_INIT;
    struct socket_address address;
    int error = held_acquire(net, request, &held);
    if (error || (error = socket_address_from(request->data, request->size, &address)))
        return answer_errno(error);
    if (held.stand_in)
        return answer_errno(stand_in_connect(net, request, &held, &address));
    /* AF_UNSPEC disconnects, and netlink reaches only the kernel. */
    if (address.any.sa_family == AF_UNSPEC || held.domain == AF_NETLINK)
        return connect_dial(request->caller, held.fd, &address);
    if (held.domain == AF_UNIX)
        return connect_local(net, request, &held, &address);
    if ((held.domain == AF_INET || held.domain == AF_INET6) && held.type == SOCK_STREAM)
        return connect_ip(net, request, held.fd, &address);
    return judge_refuse(net->judge, request->caller, OP_CALL, "connect",
                        verdict_fixed("a kind of socket that no rule can cover", false), EACCES);
}
