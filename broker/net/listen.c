/* bind and listen, and which TCP listeners are the run's own.
 *
 * The broker keeps no copy of a listener, which would hold its port open. It keeps the inode
 * number, and asks the kernel who is listening whenever that matters.
 */
#include "broker/net/datagram.h"

#include "common/scope.h"

enum {
    BUCKETS = 256
};

struct listener {
    struct listener *next;
    ino_t inode;
    uint16_t port;
    bool seen;
};

struct listeners {
    pthread_mutex_t lock;
    struct listener *buckets[BUCKETS];
};

/* One look at a port's listeners. */
struct survey {
    struct listeners *listeners;
    const struct endpoint *endpoint;
    ino_t asker;
    bool shares_port;

    int best_fit;
    bool best_is_own;
    bool foreign_overlaps;
};

struct listeners *listeners_new(void)
{
    struct listeners *listeners = memory_new(sizeof *listeners);
    pthread_mutex_init(&listeners->lock, NULL);
    return listeners;
}

static struct listener *find_own(struct listeners *listeners, uint16_t port, ino_t inode)
{
    struct listener *listener = listeners->buckets[port % BUCKETS];
    while (listener && (listener->inode != inode || listener->port != port))
        listener = listener->next;
    return listener;
}

/* How strongly the kernel prefers a listener at `bound` for `wanted`; 0 if it cannot serve. */
static int fit(struct address bound, struct address wanted)
{
    if (address_equal(bound, wanted))
        return 3;
    if (!address_is_wildcard(bound))
        return 0;
    return address_is_ipv4(bound) == address_is_ipv4(wanted) ? 2 : address_is_ipv4(wanted);
}

static void survey_listener(void *context, struct address bound, ino_t inode)
{
    struct survey *survey = context;
    struct listener *own = find_own(survey->listeners, survey->endpoint->port, inode);
    if (own)
        own->seen = true;

    int score = fit(bound, survey->endpoint->address);
    if (score > survey->best_fit)
        survey->best_is_own = own;
    else if (score == survey->best_fit && !own)
        survey->best_is_own = false;
    survey->best_fit = score > survey->best_fit ? score : survey->best_fit;

    int reverse = fit(survey->endpoint->address, bound);
    if (!own && inode != survey->asker &&
        (score > reverse ? score : reverse) > !survey->shares_port)
        survey->foreign_overlaps = true;
}

/* With the lock held. Also forgets the run's listeners on that port that are gone. */
static bool take_survey(struct survey *survey)
{
    uint16_t port = survey->endpoint->port;
    bool complete = tcp_visit_listeners(port, survey_listener, survey);
    for (struct listener **link = &survey->listeners->buckets[port % BUCKETS]; *link;) {
        struct listener *listener = *link;
        if (complete && listener->port == port && !listener->seen) {
            *link = listener->next;
            free(listener);
        } else {
            listener->seen = false;
            link = &listener->next;
        }
    }
    return complete;
}

enum presence listeners_find(struct net *net, const struct endpoint *endpoint)
{
    struct survey survey = {.listeners = net->listeners, .endpoint = endpoint};
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&net->listeners->lock);
    if (!endpoint->port)
        return PRESENCE_ABSENT;
    if (!take_survey(&survey))
        return PRESENCE_FOREIGN;
    return !survey.best_fit     ? PRESENCE_ABSENT
           : survey.best_is_own ? PRESENCE_OWN
                                : PRESENCE_FOREIGN;
}

bool listeners_include(struct net *net, ino_t inode)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&net->listeners->lock);
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct listener *entry = net->listeners->buckets[i]; entry; entry = entry->next)
            if (entry->inode == inode)
                return true;
    return false;
}

static struct verdict decide_open(struct net *net, const struct endpoint *endpoint)
{
    return judge_decide(net->judge, &(struct question){.op = OP_LISTEN, .endpoint = *endpoint});
}

static bool is_local(struct address address)
{
    return address_is_wildcard(address) || address_classify(address) == ADDRESS_LOOPBACK;
}

/* Asked for 0.0.0.0, Go and Java listen on [::], which is more than that rule opens. */
static bool was_meant_to_be_open(struct net *net, struct endpoint endpoint)
{
    bool dual = address_equal(endpoint.address, (struct address){0});
    endpoint.address = address_from_ipv4((uint8_t[4]){0});
    return dual && decide_open(net, &endpoint).allowed;
}

int listeners_permit(struct net *net, struct caller *caller, const struct endpoint *endpoint,
                     bool *open)
{
    struct verdict verdict = decide_open(net, endpoint);
    *open = verdict.allowed && address_classify(endpoint->address) != ADDRESS_LOOPBACK;
    AUTO_FREE char *target = endpoint_text(endpoint, NULL);
    if (!*open && was_meant_to_be_open(net, *endpoint))
        judge_record(net->judge, caller_identity(caller), OP_LISTEN, target, NULL, verdict);
    if (!*open && is_local(endpoint->address))
        verdict = (struct verdict){.allowed = true, .rule = "reachable on loopback only"};
    judge_record(net->judge, caller_identity(caller), OP_LISTEN, target, NULL, verdict);
    return verdict.allowed ? 0 : EACCES;
}

static int bound_endpoint(int fd, struct endpoint *endpoint)
{
    struct socket_address address = socket_address_bound(fd);
    return socket_address_endpoint(&address, endpoint);
}

/* Even a socket that shows a loopback address is held to the device: one that has it from a connect
 * in progress would lose it again, and listen on the wildcard. Undoing this takes CAP_NET_RAW. */
static int hold_to_loopback(int fd)
{
    static const int loopback_index = 1;
    if (socket_integer_option(fd, SOL_SOCKET, SO_BINDTOIFINDEX) == loopback_index)
        return 0;
    return setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &loopback_index, sizeof(int)) == 0 ? 0
                                                                                           : EACCES;
}

/* With SO_REUSEPORT, a listener could take over connections meant for someone else's. */
static bool port_is_foreign(struct net *net, const struct held *held,
                            const struct endpoint *endpoint)
{
    struct survey survey = {
        .listeners = net->listeners,
        .endpoint = endpoint,
        .asker = held->inode,
        .shares_port = socket_integer_option(held->fd, SOL_SOCKET, SO_REUSEPORT) == 1,
    };
    return endpoint->port && take_survey(&survey) && survey.foreign_overlaps;
}

static void note_own(struct listeners *listeners, uint16_t port, ino_t inode)
{
    if (find_own(listeners, port, inode))
        return;
    struct listener *listener = memory_new(sizeof *listener);
    *listener = (struct listener){listeners->buckets[port % BUCKETS], inode, port, false};
    listeners->buckets[port % BUCKETS] = listener;
}

/* The lock also covers bind, so the socket cannot take another address between check and listen. */
static int listen_ip(struct net *net, const struct request *request, const struct held *held)
{
    struct endpoint endpoint;
    bool open = false;
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&net->listeners->lock);
    int error = bound_endpoint(held->fd, &endpoint);
    if (error || (error = listeners_permit(net, request->caller, &endpoint, &open)) ||
        (!open && (error = hold_to_loopback(held->fd))))
        return error;
    /* While the upstream is down, the run could collect its password by standing in for it. */
    if (port_is_foreign(net, held, &endpoint) ||
        upstreams_send_password_to(net->upstreams, endpoint.port))
        return EADDRINUSE;
    if (listen(held->fd, (int)request->number[0]) != 0 || bound_endpoint(held->fd, &endpoint) != 0)
        return errno;
    if ((open && !decide_open(net, &endpoint).allowed) ||
        upstreams_send_password_to(net->upstreams, endpoint.port)) {
        shutdown(held->fd, SHUT_RDWR);
        return EACCES;
    }
    note_own(net->listeners, endpoint.port, held->inode);
    return 0;
}

struct answer net_listen(struct net *net, const struct request *request)
{
    AUTO_HELD struct held held = HELD_INIT;
    int error = held_acquire(net, request, &held);
    if (error)
        return answer_errno(error == EALREADY ? 0 : error);
    if (held.domain == AF_UNIX && !held.stand_in)
        return answer_result(listen(held.fd, (int)request->number[0]));
    if (held.stand_in || (held.domain != AF_INET && held.domain != AF_INET6))
        return answer_errno(EOPNOTSUPP);
    return answer_errno(listen_ip(net, request, &held));
}

/* With IP_FREEBIND a socket can take another machine's address, and whatever it then connects to on
 * this one sends its answers there. A socket without that option tells. Returns an errno. */
static int check_address_is_here(struct socket_address address)
{
    address.ipv4.sin_port = 0;
    AUTO_FD int probe = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return probe >= 0 && bind(probe, &address.any, address.size) == 0 ? 0 : errno;
}

/* Binding to any port of an address is how a client picks its source, and listen is decided anyway.
 */
static int bind_ip(struct net *net, const struct request *request, int fd,
                   const struct socket_address *address)
{
    struct endpoint endpoint;
    bool open;
    bool known = socket_address_endpoint(address, &endpoint) == 0;
    bool outward = known && !is_local(endpoint.address);
    if (outward && endpoint.port && !decide_open(net, &endpoint).allowed)
        return listeners_permit(net, request->caller, &endpoint, &open);
    int error = outward ? check_address_is_here(*address) : 0;
    if (error)
        return error;
    /* A socket that is connecting from that port could meet the broker's, with no listener. */
    if (known && endpoint.port && upstreams_send_password_to(net->upstreams, endpoint.port))
        return EADDRINUSE;
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&net->listeners->lock);
    return bind(fd, &address->any, address->size) == 0 ? 0 : errno;
}

struct answer net_bind(struct net *net, const struct request *request)
{
    AUTO_HELD struct held held = HELD_INIT;
    struct socket_address address;
    int error = held_acquire(net, request, &held);
    if (error || (error = socket_address_from(request->data, request->size, &address)))
        return answer_errno(error);
    if (held.stand_in)
        return answer_errno(stand_in_bind(net, request, &held, &address));
    if (held.domain == AF_NETLINK)
        return answer_result(bind(held.fd, &address.any, address.size));

    if (held.domain == AF_UNIX)
        error = local_bind(net, request, held.fd, &address);
    else if ((held.domain == AF_INET || held.domain == AF_INET6) && held.type == SOCK_STREAM)
        error = bind_ip(net, request, held.fd, &address);
    else
        error = EACCES;
    if (!error)
        held_keep(net, &held);
    return answer_errno(error);
}
