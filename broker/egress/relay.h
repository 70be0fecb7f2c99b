/* Carrying bytes between two connected sockets, on an event loop. */
#ifndef POSTERN_EGRESS_RELAY_H
#define POSTERN_EGRESS_RELAY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct event_base;
struct evbuffer;
struct relays;

/* The relay takes both members. */
struct relay_end {
    int fd;                  /* a non-blocking stream socket */
    struct evbuffer *unsent; /* read from this end already, and owed to the other; or NULL */
};

/* On the loop's thread, once both sockets are closed. */
typedef void relay_ended(void *context);

struct relays *relays_new(struct event_base *base);
struct event_base *relays_base(const struct relays *relays);
/* On the loop's thread, or once it has stopped: resets the relays that have carried nothing for
 * this long; with 0, all of them. */
void relays_cut_idle(struct relays *relays, uint64_t idle_ms);
/* From any thread. A half-close is passed on as one, and a reset as a reset. The process must block
 * or ignore SIGPIPE. */
void relay_start(struct relays *relays, struct relay_end client, struct relay_end server,
                 relay_ended *ended, void *context);

/* On the loop's thread: moves bytes that have come at `from` without copying them, and returns how
 * many, which may be none. What `to` does not accept at once is added to `rest`. */
size_t relays_pour(struct relays *relays, int from, int to, size_t most, struct evbuffer *rest);

/* On the loop's thread: whether some client's bytes, or their end, have yet to reach its server. A
 * hold, from any thread, stands for a connection that is no relay yet. */
bool relays_owe_servers(struct relays *relays);
void relays_hold(struct relays *relays, bool held);

#endif
