/* From a site that a client names to a socket, or to the reason why there is none. */
#ifndef POSTERN_SERVE_ROUTE_H
#define POSTERN_SERVE_ROUTE_H

#include "broker/serve/listeners.h"
#include "broker/serve/rules.h"

enum route_outcome {
    ROUTE_CONNECTED,
    ROUTE_DENIED,      /* by the policy, by an upstream's, or as a loop */
    ROUTE_PAUSED,      /* by the breaker */
    ROUTE_UNREACHABLE, /* `error` says how */
    ROUTE_BUSY,        /* the proxy itself ran short */
};

struct route {
    struct rules *rules;
    const struct listeners *listeners;
    struct site site;
    bool for_http; /* for requests, not for a tunnel */

    enum route_outcome outcome;
    struct verdict verdict;          /* the policy's */
    char reason[EGRESS_REASON_SIZE]; /* where the verdict does not explain the outcome */
    int error;
    const struct upstream *upstream;
    struct site asked; /* of the upstream */
    bool forwarding;   /* the socket leads to the upstream, which would open no tunnel */
    bool has_address;  /* in `site`: the one that the verdict is about */
    int fd;            /* the caller's, once connected */
    int begun;         /* the caller's too: a socket that route_dial() is to wait for, or -1 */
};

/* Settles what can be settled without blocking. True if route_dial() is to follow. */
bool route_plan(struct route *route);
/* Blocks for at most about `patience_ms` after the lookup. */
void route_dial(struct route *route, int patience_ms);
void route_give_up(struct route *route, enum route_outcome outcome, int error, const char *reason);
/* Once it is connected: whether the sites that its client names must be allowed too. */
bool route_checks_name(const struct route *route);
/* Why it was not connected. */
const char *route_cause(const struct route *route);
/* "HOST:PORT is denied: CAUSE", for a client. Allocated. */
char *route_explain(const struct site *site, const char *outcome, const char *cause);

#endif
