/* A relay is two flows, one each way. A flow borrows a pipe, splices into it and out of it, and
 * gives it back, so it keeps one only while its receiver is behind. When no pipe can be had, it
 * peeks at its sender and takes only what the receiver accepted. Either way nothing is buffered
 * here, and running out of descriptors slows a relay but never ends it. */
#include "broker/egress/relay.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <sys/queue.h>
#include <sys/socket.h>

#include "broker/egress/conduit.h"
#include "broker/egress/socket.h"
#include "common/clock.h"
#include "common/memory.h"
#include "common/scope.h"

enum {
    PIPES_MAX = 32,
    PIPES_SPARE = 2,
    COPY_SIZE = 64 * 1024,
    FLUSH_SECONDS = 5, /* for what was sent before a reset to leave */
};

struct flow {
    struct relay *relay;
    int from, to;
    struct event *readable, *writable;
    struct evbuffer *unsent;
    struct conduit conduit; /* held while `piped` is not 0 */
    size_t piped;
    bool sender_failed; /* so the end of its bytes is a reset */
    bool flushing;
    bool done;
};

struct relay {
    LIST_ENTRY(relay) link;
    struct relays *relays;
    struct event *start; /* takes it to the loop's thread */
    struct flow up, down;
    uint64_t active_ms;
    relay_ended *ended;
    void *context;
};

struct relays {
    struct event_base *base;
    pthread_mutex_t lock; /* for `all`; the rest is the loop's */
    LIST_HEAD(, relay) all;
    struct conduit spare[PIPES_SPARE];
    unsigned spare_count, pipe_count;
    char *copy;
    atomic_int holds;
};

enum progress {
    WANTS_INPUT,
    WANTS_ROOM,
    SENDER_ENDED,
    SENDER_FAILED,
    RECEIVER_FAILED,
};

/* ---- Pipes ---- */

static bool borrow_pipe(struct relays *relays, struct conduit *conduit)
{
    if (relays->spare_count) {
        *conduit = relays->spare[--relays->spare_count];
        return true;
    }
    if (relays->pipe_count == PIPES_MAX || !conduit_open(conduit))
        return false;
    relays->pipe_count++;
    return true;
}

static void close_pipe(struct relays *relays, struct conduit conduit)
{
    close(conduit.out);
    close(conduit.in);
    relays->pipe_count--;
}

/* Only an empty one: its next borrower serves someone else. */
static void return_pipe(struct relays *relays, struct conduit conduit)
{
    if (relays->spare_count < PIPES_SPARE)
        relays->spare[relays->spare_count++] = conduit;
    else
        close_pipe(relays, conduit);
}

/* ---- Moving bytes ---- */

static bool must_wait(void)
{
    return errno == EAGAIN || errno == EINTR;
}

static enum progress send_unsent(struct flow *flow)
{
    int sent = evbuffer_get_length(flow->unsent) ? evbuffer_write(flow->unsent, flow->to) : 0;
    if (sent < 0)
        return must_wait() ? WANTS_ROOM : RECEIVER_FAILED;
    if (evbuffer_get_length(flow->unsent))
        return WANTS_ROOM;
    evbuffer_free(scope_take(&flow->unsent));
    return WANTS_INPUT;
}

static enum progress send_piped(struct flow *flow)
{
    ssize_t sent = conduit_drain(flow->conduit, flow->to, flow->piped);
    if (sent < 0)
        return must_wait() ? WANTS_ROOM : RECEIVER_FAILED;
    flow->piped -= (size_t)sent;
    if (flow->piped)
        return WANTS_ROOM;
    return_pipe(flow->relay->relays, flow->conduit);
    return WANTS_INPUT;
}

static enum progress copy(struct flow *flow)
{
    struct relays *relays = flow->relay->relays;
    if (!relays->copy)
        relays->copy = memory_new(COPY_SIZE);
    ssize_t seen = recv(flow->from, relays->copy, COPY_SIZE, MSG_PEEK);
    if (seen == 0)
        return SENDER_ENDED;
    if (seen < 0 && !must_wait())
        return SENDER_FAILED;
    if (seen < 0)
        return WANTS_INPUT;
    ssize_t sent = send(flow->to, relays->copy, (size_t)seen, MSG_NOSIGNAL);
    if (sent < 0)
        return must_wait() ? WANTS_ROOM : RECEIVER_FAILED;
    if (recv(flow->from, relays->copy, (size_t)sent, 0) != sent)
        return SENDER_FAILED;
    return sent < seen ? WANTS_ROOM : WANTS_INPUT;
}

static enum progress carry(struct flow *flow)
{
    if (flow->unsent)
        return send_unsent(flow);
    if (flow->piped)
        return send_piped(flow);
    if (!borrow_pipe(flow->relay->relays, &flow->conduit))
        return copy(flow);
    ssize_t taken = conduit_fill(flow->conduit, flow->from, SIZE_MAX);
    if (taken > 0) {
        flow->piped = (size_t)taken;
        return send_piped(flow);
    }
    bool failed = taken < 0 && !must_wait() && errno != EINVAL;
    return_pipe(flow->relay->relays, flow->conduit);
    /* splice stops for good at TCP's urgent mark, as if nothing followed; recv steps over it. */
    return failed ? SENDER_FAILED : copy(flow);
}

static void empty_pipe(struct conduit conduit, size_t size, struct evbuffer *into)
{
    struct evbuffer_iovec space;
    if (evbuffer_reserve_space(into, (ev_ssize_t)size, &space, 1) != 1 ||
        read(conduit.out, space.iov_base, size) != (ssize_t)size)
        abort();
    space.iov_len = size;
    evbuffer_commit_space(into, &space, 1);
}

size_t relays_pour(struct relays *relays, int from, int to, size_t most, struct evbuffer *rest)
{
    struct conduit conduit;
    if (!borrow_pipe(relays, &conduit))
        return 0;
    ssize_t taken = conduit_fill(conduit, from, most);
    ssize_t sent = taken > 0 ? conduit_drain(conduit, to, (size_t)taken) : 0;
    if (taken > 0 && sent < taken)
        empty_pipe(conduit, (size_t)(sent > 0 ? taken - sent : taken), rest);
    return_pipe(relays, conduit);
    return taken > 0 ? (size_t)taken : 0;
}

/* ---- Ending ---- */

static struct flow *opposite(struct flow *flow)
{
    return flow == &flow->relay->up ? &flow->relay->down : &flow->relay->up;
}

static void stop_flow(struct flow *flow)
{
    if (flow->done)
        return;
    flow->done = true;
    event_del(flow->readable);
    event_del(flow->writable);
    if (flow->unsent)
        evbuffer_free(flow->unsent);
    if (flow->piped)
        close_pipe(flow->relay->relays, flow->conduit);
}

static void free_flow(struct flow *flow)
{
    stop_flow(flow);
    event_free(flow->readable);
    event_free(flow->writable);
}

static void close_end(int fd, bool reset)
{
    if (reset)
        socket_reset_on_close(fd);
    close(fd);
}

static void finish(struct relay *relay, bool reset)
{
    pthread_mutex_lock(&relay->relays->lock);
    LIST_REMOVE(relay, link);
    pthread_mutex_unlock(&relay->relays->lock);
    event_free(relay->start);
    free_flow(&relay->up);
    free_flow(&relay->down);
    close_end(relay->up.from, reset);
    close_end(relay->down.from, reset);
    if (relay->ended)
        relay->ended(relay->context);
    free(relay);
}

/* A reset discards what is queued, which may be the sender's last words. With this low-water mark,
 * a socket is writable only once all of it has left. */
static void reset_when_flushed(struct flow *flow)
{
    if (setsockopt(flow->to, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){1}, sizeof(int)) != 0) {
        finish(flow->relay, true);
        return;
    }
    stop_flow(opposite(flow));
    flow->flushing = true;
    event_del(flow->readable);
    event_add(flow->writable, &(struct timeval){.tv_sec = FLUSH_SECONDS});
}

static void pass_on_end(struct flow *flow)
{
    stop_flow(flow);
    (void)shutdown(flow->to, SHUT_WR);
    if (opposite(flow)->done)
        finish(flow->relay, false);
}

/* What the failed peer had sent is still delivered. */
static void lose_receiver(struct flow *flow)
{
    stop_flow(flow);
    struct flow *back = opposite(flow);
    back->sender_failed = true;
    if (back->done)
        reset_when_flushed(back);
}

static void wait_for(struct event *wanted, struct event *unwanted)
{
    event_del(unwanted);
    event_add(wanted, NULL);
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct flow *flow = context;
    if (flow->flushing) {
        finish(flow->relay, true);
        return;
    }
    flow->relay->active_ms = clock_ms();
    enum progress progress = carry(flow);
    if (progress == WANTS_INPUT)
        wait_for(flow->readable, flow->writable);
    else if (progress == WANTS_ROOM)
        wait_for(flow->writable, flow->readable);
    else if (progress == RECEIVER_FAILED)
        lose_receiver(flow);
    else if (progress == SENDER_FAILED || flow->sender_failed)
        reset_when_flushed(flow);
    else
        pass_on_end(flow);
}

/* ---- Starting ---- */

static void prepare(struct flow *flow, struct relay *relay, struct relay_end from, int to)
{
    struct event_base *base = relay->relays->base;
    *flow = (struct flow){.relay = relay, .from = from.fd, .to = to, .unsent = from.unsent};
    flow->readable = event_new(base, from.fd, EV_READ | EV_PERSIST, on_ready, flow);
    flow->writable = event_new(base, to, EV_WRITE | EV_PERSIST, on_ready, flow);
    if (!flow->readable || !flow->writable)
        abort();
    /* The sender has chosen how to group its bytes; a second wait would only add delay. */
    socket_send_at_once(to);
}

static void begin(struct flow *flow)
{
    event_add(flow->unsent ? flow->writable : flow->readable, NULL);
}

static void on_start(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct relay *relay = context;
    begin(&relay->up);
    begin(&relay->down);
}

void relay_start(struct relays *relays, struct relay_end client, struct relay_end server,
                 relay_ended *ended, void *context)
{
    struct relay *relay = memory_new(sizeof *relay);
    *relay = (struct relay){
        .relays = relays, .active_ms = clock_ms(), .ended = ended, .context = context};
    prepare(&relay->up, relay, client, server.fd);
    prepare(&relay->down, relay, server, client.fd);
    relay->start = event_new(relays->base, -1, 0, on_start, relay);
    if (!relay->start)
        abort();
    AUTO_LOCK pthread_mutex_t *held = scope_lock(&relays->lock);
    LIST_INSERT_HEAD(&relays->all, relay, link);
    event_active(relay->start, 0, 0);
}

struct relays *relays_new(struct event_base *base)
{
    struct relays *relays = memory_new(sizeof *relays);
    relays->base = base;
    pthread_mutex_init(&relays->lock, NULL);
    return relays;
}

struct event_base *relays_base(const struct relays *relays)
{
    return relays->base;
}

/* Other threads only add at the head, so the rest of the list holds still. */
void relays_cut_idle(struct relays *relays, uint64_t idle_ms)
{
    pthread_mutex_lock(&relays->lock);
    struct relay *next = LIST_FIRST(&relays->all);
    pthread_mutex_unlock(&relays->lock);
    uint64_t now = clock_ms();
    for (struct relay *relay = next; relay; relay = next) {
        next = LIST_NEXT(relay, link);
        if (now - relay->active_ms >= idle_ms)
            finish(relay, true);
    }
}

void relays_hold(struct relays *relays, bool held)
{
    relays->holds += held ? 1 : -1;
}

bool relays_owe_servers(struct relays *relays)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&relays->lock);
    for (const struct relay *relay = LIST_FIRST(&relays->all); relay;
         relay = LIST_NEXT(relay, link))
        if (!relay->up.done)
            return true;
    return relays->holds > 0;
}
