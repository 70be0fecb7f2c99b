/* From a request to its handler. */
#ifndef POSTERN_RUN_ROUTE_H
#define POSTERN_RUN_ROUTE_H

#include "broker/net/net.h"
#include "broker/run/plan.h"

enum {
    ANNOUNCED_MAX = 64
};

struct services {
    struct judge judge;
    struct files files;
    struct net *net;
    struct interceptor injector;
    atomic_bool begun; /* the canary is done */

    /* Threads whose exec the channel has allowed, and whose trap is yet to come. */
    atomic_int announced[ANNOUNCED_MAX];
    atomic_uint announcements;

    pthread_mutex_t ipc_lock;
    struct ipc_object *ipc_objects; /* those that the run made */
    size_t ipc_count;
};

/* False with errno. */
bool services_init(struct services *services, const struct plan *plan, struct event_base *base);
/* The canary is done: from here on, decisions are recorded. */
void services_begin(struct services *services, const struct plan *plan);
/* Relays the last datagrams, so that the record is whole. */
void services_finish(struct services *services);
struct answer services_route(void *context, const struct request *request);

struct answer exec_decide(struct services *services, const struct request *request);
struct answer processes_signal(struct services *services, const struct request *request);
struct answer processes_adjust(struct services *services, const struct request *request);
struct answer ipc_call(struct services *services, const struct request *request);
struct answer closed_ioctl(struct services *services, const struct request *request);
struct answer closed_call(struct services *services, const struct request *request);
/* Whether that refusal is one on purpose, with a reason of its own. */
bool closed_call_is_named(long number);

#endif
