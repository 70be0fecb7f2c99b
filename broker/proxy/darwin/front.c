/* This takes the place of proxy.c and journal.c, which belong to `postern serve`. */
#include "broker/run/darwin/front.h"

#include "broker/net/darwin/sockets.h"
#include "broker/proxy/parts.h"
#include "broker/proxy/pool.h"
#include "common/scope.h"

struct front {
    struct proxy proxy;
    struct rules rules;
    struct judge *judge;
};

static const struct proxy_limits limits = {
    .connections = 1024, .request_ms = 60000, .idle_ms = 3600000};
/* A TCP connection does not say which program made it. */
static const struct identity someone = {.program = "(proxy)"};

struct front *front_new(uint16_t *port)
{
    struct endpoint endpoint = {.address = address_loopback(true)};
    struct socket_address address = socket_address_of(AF_INET, &endpoint);
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, &address.any, address.size) != 0 || listen(fd, SOMAXCONN) != 0)
        return NULL;
    address = socket_address_bound(fd);
    *port = ntohs(address.ipv4.sin_port);
    struct front *front = memory_new(sizeof *front);
    front->proxy.listeners = (struct listeners){{{scope_take_fd(&fd), address}}, 1, NULL};
    return front;
}

void front_serve(struct front *front, struct event_base *base, const struct plan *plan,
                 struct judge *judge, struct net *net)
{
    struct proxy *proxy = &front->proxy;
    front->judge = judge;
    front->rules = (struct rules){.policy = plan->policy,
                                  .upstreams = plan->upstreams,
                                  .is_own = sockets_have_listener,
                                  .owner = net};
    proxy->rules = rules_hold(&front->rules);
    proxy->limits = limits;
    proxy->surplus_max = limits.connections / 8;
    proxy->base = base;
    proxy->pool = pool_new(base);
    proxy->relays = relays_new(base);
    entrance_open(proxy);
}

void front_free(struct front *front)
{
    if (front)
        listeners_close(&front->proxy.listeners);
    free(front);
}

struct visitor visitor_of(int fd, const struct socket_address *from)
{
    (void)fd;
    struct visitor visitor = {0};
    (void)socket_address_endpoint(from, &visitor.from);
    return visitor;
}

static struct judge *judge_of(struct journal *journal)
{
    return ((struct front *)((char *)journal - offsetof(struct front, proxy.journal)))->judge;
}

void journal_route(struct journal *journal, const struct visitor *visitor,
                   const struct route *route)
{
    (void)visitor;
    AUTO_FREE char *target = site_text(&route->site);
    AUTO_FREE char *remedy =
        route->verdict.flag_takes_address ? endpoint_text(&route->site.endpoint, NULL) : NULL;
    judge_record(judge_of(journal), &someone, OP_CONNECT, target, remedy, route->verdict);
}

void journal_server_name(struct journal *journal, const struct visitor *visitor, const char *target,
                         struct verdict verdict)
{
    (void)visitor;
    judge_record(judge_of(journal), &someone, OP_CONNECT, target, NULL, verdict);
}

void journal_bad_request(struct journal *journal, const struct visitor *visitor, int status,
                         const char *reason)
{
    (void)visitor;
    (void)status;
    judge_record(judge_of(journal), &someone, OP_CALL, "a request to the proxy", NULL,
                 verdict_fixed(reason, false));
}
