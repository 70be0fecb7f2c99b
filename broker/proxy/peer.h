/* A socket with a buffer each way. Unlike a bufferevent, it can be handed on to a relay. */
#ifndef POSTERN_PROXY_PEER_H
#define POSTERN_PROXY_PEER_H

#include "broker/egress/http.h"
#include "broker/egress/relay.h"

struct peer {
    int fd; /* -1 while there is none */
    struct http_side side;
    bool reset; /* its input ended badly */
    bool deaf;  /* it takes no more, and its output is dropped */
    struct event *readable, *writable;
    void (*stirred)(void *context);
    void *context;
};

/* `stirred` is called when input has come or output may leave, and may free the peer. */
void peer_init(struct peer *peer, void (*stirred)(void *context), void *context);
void peer_attach(struct peer *peer, struct event_base *base, int fd);
/* Closes the socket, and forgets what was buffered. */
void peer_close(struct peer *peer);
/* The same, in a way that the other end cannot take for the end of its data. */
void peer_reset(struct peer *peer);
void peer_release(struct peer *peer);

/* Writes what it can. Returns how much is left. */
size_t peer_flush(struct peer *peer);
/* Waits for room if there is output, and for input if `reading`. */
void peer_watch(struct peer *peer, bool reading);
/* Gives up the socket, with the bytes that have come from it and have yet to reach `other`. */
struct relay_end peer_hand_over(struct peer *peer, struct peer *other);

#endif
