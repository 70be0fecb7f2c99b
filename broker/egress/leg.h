/* One leg of a connection: a socket with a buffer each way. Unlike a bufferevent, it can be handed
 * on to a relay. */
#ifndef POSTERN_EGRESS_LEG_H
#define POSTERN_EGRESS_LEG_H

#include "broker/egress/http.h"
#include "broker/egress/relay.h"

struct leg {
    int fd; /* -1 while there is none */
    struct http_side side;
    bool reset; /* its input ended badly */
    bool deaf;  /* it takes no more, and its output is dropped */
    struct event *readable, *writable;
    void (*stirred)(void *context);
    /* May be NULL. Is offered a large input first, and says whether it took any from the socket. */
    bool (*diverts)(void *context, size_t size);
    void *context;
};

/* `stirred` is called when input has come or output may leave, and may free the leg. */
void leg_init(struct leg *leg, void (*stirred)(void *context), void *context);
void leg_attach(struct leg *leg, struct event_base *base, int fd);
/* Closes the socket, and forgets what was buffered. */
void leg_close(struct leg *leg);
/* The same, in a way that the other end cannot take for the end of its data. */
void leg_reset(struct leg *leg);
void leg_release(struct leg *leg);

/* Writes what it can. Returns how much is left. */
size_t leg_flush(struct leg *leg);
/* Waits for room if there is output, and for input if `reading`. */
void leg_watch(struct leg *leg, bool reading);
/* Gives up the socket, with the bytes that have come from it and have yet to reach `other`. */
struct relay_end leg_hand_over(struct leg *leg, struct leg *other);

#endif
