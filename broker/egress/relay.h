/* Carrying bytes between two connected sockets, by splice, on an event loop. */
#ifndef POSTERN_EGRESS_RELAY_H
#define POSTERN_EGRESS_RELAY_H

#include <stdint.h>

struct event_base;
struct evbuffer;
struct relays;

/* The relay takes both members. */
struct relay_end {
    int fd;                  /* a non-blocking stream socket */
    struct evbuffer *unsent; /* read from this end already, and owed to the other; or NULL */
};

struct relay_totals {
    uint64_t from_client;
    uint64_t from_server;
};

/* On the loop's thread, once both sockets are closed. */
typedef void relay_ended(void *context, struct relay_totals totals);

struct relays *relays_new(struct event_base *base);
struct event_base *relays_base(const struct relays *relays);
/* From any thread. A half-close is passed on as one, and a reset as a reset. The process must block
 * or ignore SIGPIPE. */
void relay_start(struct relays *relays, struct relay_end client, struct relay_end server,
                 relay_ended *ended, void *context);

#endif
