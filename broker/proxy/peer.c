#include "broker/proxy/peer.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "common/scope.h"

enum {
    READ_MAX = 127 * 1024 /* evbuffer_read() would stop at 4 KiB */
};

/* Room is made only for what has come, so that an idle connection holds no buffer. */
static void take_input(struct peer *peer)
{
    int waiting = 0;
    (void)ioctl(peer->fd, FIONREAD, &waiting);
    size_t size = waiting < 1 ? 1 : waiting < READ_MAX ? (size_t)waiting : READ_MAX;
    struct evbuffer_iovec space;
    if (evbuffer_reserve_space(peer->side.input, (ev_ssize_t)size, &space, 1) != 1)
        abort();
    ssize_t got = recv(peer->fd, space.iov_base, size, 0);
    if (got > 0) {
        space.iov_len = (size_t)got;
        evbuffer_commit_space(peer->side.input, &space, 1);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        peer->side.ended = true;
        peer->reset |= got < 0;
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct peer *peer = context;
    take_input(peer);
    peer->stirred(peer->context);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct peer *peer = context;
    peer->stirred(peer->context);
}

void peer_init(struct peer *peer, void (*stirred)(void *context), void *context)
{
    *peer = (struct peer){.fd = -1,
                          .side = {evbuffer_new(), evbuffer_new(), false},
                          .stirred = stirred,
                          .context = context};
    if (!peer->side.input || !peer->side.output)
        abort();
}

void peer_attach(struct peer *peer, struct event_base *base, int fd)
{
    peer->fd = fd;
    peer->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, peer);
    peer->writable = event_new(base, fd, EV_WRITE | EV_PERSIST, on_writable, peer);
    if (!peer->readable || !peer->writable)
        abort();
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}

static int detach(struct peer *peer)
{
    if (peer->fd >= 0) {
        event_free(peer->readable);
        event_free(peer->writable);
    }
    return scope_take_fd(&peer->fd);
}

void peer_close(struct peer *peer)
{
    if (peer->fd >= 0)
        close(detach(peer));
    evbuffer_drain(peer->side.input, SIZE_MAX);
    evbuffer_drain(peer->side.output, SIZE_MAX);
    peer->side.ended = peer->reset = peer->deaf = false;
}

void peer_reset(struct peer *peer)
{
    (void)setsockopt(peer->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                     sizeof(struct linger));
    peer_close(peer);
}

void peer_release(struct peer *peer)
{
    peer_close(peer);
    evbuffer_free(peer->side.input);
    evbuffer_free(peer->side.output);
}

size_t peer_flush(struct peer *peer)
{
    struct evbuffer *output = peer->side.output;
    if (!peer->deaf && evbuffer_get_length(output) && evbuffer_write(output, peer->fd) < 0 &&
        errno != EAGAIN && errno != EINTR) {
        peer->deaf = true;
        peer->reset |= errno == ECONNRESET;
    }
    if (peer->deaf)
        evbuffer_drain(output, SIZE_MAX);
    return evbuffer_get_length(output);
}

static void want(struct event *event, bool wanted)
{
    if (wanted)
        event_add(event, NULL);
    else
        event_del(event);
}

void peer_watch(struct peer *peer, bool reading)
{
    if (peer->fd < 0)
        return;
    want(peer->readable, reading && !peer->side.ended);
    want(peer->writable, evbuffer_get_length(peer->side.output));
}

struct relay_end peer_hand_over(struct peer *peer, struct peer *other)
{
    struct relay_end end = {detach(peer), NULL};
    if (!evbuffer_get_length(other->side.output) && !evbuffer_get_length(peer->side.input))
        return end;
    end.unsent = evbuffer_new();
    if (!end.unsent || evbuffer_add_buffer(end.unsent, other->side.output) != 0 ||
        evbuffer_add_buffer(end.unsent, peer->side.input) != 0)
        abort();
    return end;
}
