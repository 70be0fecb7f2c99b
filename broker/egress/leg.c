#include "broker/egress/leg.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "broker/egress/socket.h"
#include "common/scope.h"

enum {
    READ_MAX = 127 * 1024, /* evbuffer_read() would stop at 4 KiB */
    DIVERTED_MIN = 16 * 1024,
};

/* Room is made only for what has come, so that an idle connection holds no buffer. */
static void take_input(struct leg *leg)
{
    int waiting = 0;
    (void)ioctl(leg->fd, FIONREAD, &waiting);
    if (waiting >= DIVERTED_MIN && leg->diverts && leg->diverts(leg->context, (size_t)waiting))
        return;
    size_t size = waiting < 1 ? 1 : waiting < READ_MAX ? (size_t)waiting : READ_MAX;
    struct evbuffer_iovec space;
    if (evbuffer_reserve_space(leg->side.input, (ev_ssize_t)size, &space, 1) != 1)
        abort();
    ssize_t got = recv(leg->fd, space.iov_base, size, 0);
    if (got > 0) {
        space.iov_len = (size_t)got;
        evbuffer_commit_space(leg->side.input, &space, 1);
    } else if (got == 0 || (errno != EAGAIN && errno != EINTR)) {
        leg->side.ended = true;
        leg->reset |= got < 0;
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct leg *leg = context;
    take_input(leg);
    leg->stirred(leg->context);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct leg *leg = context;
    leg->stirred(leg->context);
}

void leg_init(struct leg *leg, void (*stirred)(void *context), void *context)
{
    *leg = (struct leg){.fd = -1,
                        .side = {evbuffer_new(), evbuffer_new(), false},
                        .stirred = stirred,
                        .context = context};
    if (!leg->side.input || !leg->side.output)
        abort();
}

void leg_attach(struct leg *leg, struct event_base *base, int fd)
{
    leg->fd = fd;
    leg->readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, leg);
    leg->writable = event_new(base, fd, EV_WRITE | EV_PERSIST, on_writable, leg);
    if (!leg->readable || !leg->writable)
        abort();
    socket_send_at_once(fd);
}

static int detach(struct leg *leg)
{
    if (leg->fd >= 0) {
        event_free(leg->readable);
        event_free(leg->writable);
    }
    return scope_take_fd(&leg->fd);
}

void leg_close(struct leg *leg)
{
    if (leg->fd >= 0)
        close(detach(leg));
    evbuffer_drain(leg->side.input, SIZE_MAX);
    evbuffer_drain(leg->side.output, SIZE_MAX);
    leg->side.ended = leg->reset = leg->deaf = false;
}

void leg_reset(struct leg *leg)
{
    socket_reset_on_close(leg->fd);
    leg_close(leg);
}

void leg_release(struct leg *leg)
{
    leg_close(leg);
    evbuffer_free(leg->side.input);
    evbuffer_free(leg->side.output);
}

size_t leg_flush(struct leg *leg)
{
    struct evbuffer *output = leg->side.output;
    if (!leg->deaf && evbuffer_get_length(output) && evbuffer_write(output, leg->fd) < 0 &&
        errno != EAGAIN && errno != EINTR) {
        leg->deaf = true;
        leg->reset |= errno == ECONNRESET;
    }
    if (leg->deaf)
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

void leg_watch(struct leg *leg, bool reading)
{
    if (leg->fd < 0)
        return;
    want(leg->readable, reading && !leg->side.ended);
    want(leg->writable, evbuffer_get_length(leg->side.output));
}

struct relay_end leg_hand_over(struct leg *leg, struct leg *other)
{
    struct relay_end end = {detach(leg), NULL};
    if (!evbuffer_get_length(other->side.output) && !evbuffer_get_length(leg->side.input))
        return end;
    end.unsent = evbuffer_new();
    if (!end.unsent || evbuffer_add_buffer(end.unsent, other->side.output) != 0 ||
        evbuffer_add_buffer(end.unsent, leg->side.input) != 0)
        abort();
    return end;
}
