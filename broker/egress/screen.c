#include "broker/egress/screen.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>
#include <strings.h>

#include "broker/egress/http.h"
#include "broker/egress/socket.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    BACKLOG_MAX = 1 << 17, /* bytes owed to one end, before the other is no longer read */
    READ_SIZE = 1 << 16,
    GREETING_SECONDS = 10, /* from its first byte */
    CLOSING_SECONDS = 30,  /* without progress */
};

struct end {
    int fd;
    struct event *event;
    struct http_side side;
    bool shut;
    uint64_t received;
};

struct screen {
    struct relays *relays;
    struct screen_hooks hooks;
    struct end client;
    struct end server;
    struct event *timer;
    struct event *idle;
    struct http_exchange *exchange;
    bool awaits_reply;
    bool holds; /* the server may yet be owed something */
    enum {
        SCREEN_GREETING,
        SCREEN_HTTP,
        SCREEN_CLOSING, /* the client is still owed something */
        SCREEN_PASSED,
        SCREEN_BROKEN
    } stage;
};

static void set_timer(struct screen *screen, int seconds)
{
    event_add(screen->timer, &(struct timeval){.tv_sec = seconds});
}

static void begin_closing(struct screen *screen)
{
    screen->stage = SCREEN_CLOSING;
    set_timer(screen, CLOSING_SECONDS);
}

static void refuse_request(struct screen *screen, int status, const char *reason)
{
    if (!http_reply_has_begun(screen->exchange))
        http_write_refusal(screen->client.side.output, status, reason, true);
    begin_closing(screen);
}

static void report_unreadable(struct screen *screen, const char *reason)
{
    if (screen->hooks.allows)
        screen->hooks.unreadable(screen->hooks.context, reason);
    else
        screen->hooks.refused(screen->hooks.context);
}

static void refuse_unreadable_request(struct screen *screen, const char *problem)
{
    AUTO_FREE char *reason = memory_format("an HTTP request that cannot be checked: %s", problem);
    report_unreadable(screen, reason);
    refuse_request(screen, 400, reason);
}

/* A server need not turn other text into the name that postern would. */
static bool is_ascii(const char *text)
{
    while (*text && !(*text & 0x80))
        text++;
    return !*text;
}

/* Refuses the request unless the site is allowed. */
static bool check_authority(struct screen *screen, const char *authority)
{
    struct site site;
    char reason[EGRESS_REASON_SIZE];
    if (authority && !(is_ascii(authority) && site_parse(authority, 80, &site))) {
        refuse_unreadable_request(screen, "it names no host");
        return false;
    }
    site.endpoint.port = 0;
    if (screen->hooks.allows(screen->hooks.context, authority ? &site : NULL, reason))
        return true;
    refuse_request(screen, 403, reason);
    return false;
}

/* A server goes by the target where that is a whole URL, and otherwise by the Host. */
static bool check_request(struct screen *screen, struct http_head *head)
{
    bool whole_url = head->target[0] != '/' && strcmp(head->target, "*") != 0;
    const char *start = whole_url ? strstr(head->target, "://") : NULL;
    AUTO_FREE char *authority =
        start ? memory_copy_part(start + 3, strcspn(start + 3, "/?")) : NULL;
    if (whole_url && !check_authority(screen, authority ? authority : ""))
        return false;
    /* After any other switch, such as to HTTP/2, the client could name sites unseen. */
    const char *upgrade = http_field(head, "Upgrade");
    if (upgrade)
        http_set_field(head, "Upgrade", strcasecmp(upgrade, "websocket") == 0 ? upgrade : NULL);
    return check_authority(screen, http_field(head, "Host"));
}

static void take_request(struct screen *screen, struct http_head *head)
{
    screen->awaits_reply = true;
    if (strcmp(head->method, "CONNECT") == 0)
        refuse_unreadable_request(screen, "CONNECT");
    else if ((!screen->hooks.allows || check_request(screen, head)) && screen->hooks.proxy &&
             !forward_request(screen->hooks.proxy, screen->hooks.site, head))
        refuse_request(screen, 403, "postern does not forward such a request to its upstream");
}

static void take_reply(struct screen *screen)
{
    if (screen->hooks.proxy && !forward_reply(screen->hooks.proxy, screen->exchange))
        screen->hooks.refused(screen->hooks.context);
}

static void advance_http(struct screen *screen)
{
    struct http_side *server = &screen->server.side;
    while (screen->stage == SCREEN_HTTP) {
        enum http_event event = http_step(screen->exchange, &screen->client.side, server);
        if (event == HTTP_WAITING && (screen->awaits_reply || !server->ended))
            return;
        if (event == HTTP_HAS_REQUEST)
            take_request(screen, http_request(screen->exchange));
        else if (event == HTTP_HAS_REPLY)
            take_reply(screen);
        else if (event == HTTP_FINISHED && http_server_is_reusable(screen->exchange))
            screen->awaits_reply = false;
        else if (event == HTTP_TUNNEL)
            screen->stage = SCREEN_PASSED;
        else if (event == HTTP_BAD_REQUEST && !screen->client.side.ended)
            refuse_unreadable_request(screen, http_problem(screen->exchange));
        else if (event == HTTP_BAD_REPLY && !server->ended)
            refuse_request(screen, 502, http_problem(screen->exchange));
        else
            begin_closing(screen);
    }
}

static void check_hello(struct screen *screen, const char *name)
{
    static const uint8_t access_denied[] = {21, 3, 3, 0, 2, 2, 49};
    struct site site;
    char reason[EGRESS_REASON_SIZE];
    bool named = site_from_host(name, 0, &site);
    if (screen->hooks.allows(screen->hooks.context, named ? &site : NULL, reason)) {
        screen->stage = SCREEN_PASSED;
        return;
    }
    evbuffer_add(screen->client.side.output, access_denied, sizeof access_denied);
    begin_closing(screen);
}

/* Meanwhile a server that speaks first is heard. */
static void advance_greeting(struct screen *screen)
{
    struct http_side *client = &screen->client.side;
    size_t size = evbuffer_get_length(client->input);
    char name[HOST_NAME_SIZE];
    enum greeting greeting = server_name_find(evbuffer_pullup(client->input, -1), size, name);
    evbuffer_add_buffer(client->output, screen->server.side.input);
    if (greeting == GREETING_HTTP) {
        screen->stage = SCREEN_HTTP;
        screen->exchange = http_exchange_new();
        event_del(screen->timer);
    } else if (greeting == GREETING_PARTIAL && !client->ended) {
        if (screen->server.side.ended)
            begin_closing(screen);
        else if (size && !event_pending(screen->timer, EV_TIMEOUT, NULL))
            set_timer(screen, GREETING_SECONDS);
    } else if (screen->hooks.proxy) {
        screen->hooks.refused(screen->hooks.context);
        begin_closing(screen);
    } else if (greeting == GREETING_TLS) {
        check_hello(screen, name);
    } else if (greeting == GREETING_OTHER || !size) {
        screen->stage = SCREEN_PASSED;
    } else {
        report_unreadable(screen, greeting == GREETING_BAD
                                      ? "a greeting that cannot be checked"
                                      : "a greeting that ended before it could be checked");
        begin_closing(screen);
    }
}

static void receive(struct screen *screen, struct end *end)
{
    struct evbuffer_iovec space;
    ssize_t size = evbuffer_reserve_space(end->side.input, READ_SIZE, &space, 1) == 1
                       ? recv(end->fd, space.iov_base, READ_SIZE, 0)
                       : -1;
    if (size > 0) {
        space.iov_len = (size_t)size;
        evbuffer_commit_space(end->side.input, &space, 1);
        end->received += (uint64_t)size;
    }
    end->side.ended |= !size;
    if (size < 0 && errno != EAGAIN && errno != EINTR)
        screen->stage = SCREEN_BROKEN;
}

/* A server that stops reading may still have a reply to give. */
static void transmit(struct screen *screen, struct end *end, bool nothing_follows)
{
    struct evbuffer *output = end->side.output;
    if (evbuffer_get_length(output) && evbuffer_write(output, end->fd) < 0 && errno != EAGAIN &&
        errno != EINTR) {
        evbuffer_drain(output, evbuffer_get_length(output));
        if (end == &screen->client)
            screen->stage = SCREEN_BROKEN;
    }
    if (nothing_follows && !end->shut && !evbuffer_get_length(output))
        end->shut = shutdown(end->fd, SHUT_WR) == 0 || errno == ENOTCONN;
}

static void release(struct end *end, bool reset)
{
    if (end->event)
        event_free(end->event);
    if (end->side.input)
        evbuffer_free(end->side.input);
    if (end->side.output)
        evbuffer_free(end->side.output);
    if (reset && end->fd >= 0)
        socket_reset_on_close(end->fd);
    scope_close(&end->fd);
}

static struct relay_end hand_over(struct end *end, struct end *other)
{
    event_del(end->event);
    evbuffer_add_buffer(other->side.output, end->side.input);
    return (struct relay_end){scope_take_fd(&end->fd), scope_take((void *)&other->side.output)};
}

static void let_go(struct screen *screen)
{
    if (screen->holds)
        relays_hold(screen->relays, false);
    screen->holds = false;
}

static void finish(struct screen *screen)
{
    struct screen_hooks hooks = screen->hooks;
    struct relay_totals totals = {screen->client.received, screen->server.received};
    bool passed = screen->stage == SCREEN_PASSED;
    if (passed)
        relay_start(screen->relays, hand_over(&screen->client, &screen->server),
                    hand_over(&screen->server, &screen->client), hooks.ended, hooks.context);
    release(&screen->client, screen->stage == SCREEN_BROKEN);
    release(&screen->server, screen->stage == SCREEN_BROKEN);
    if (screen->timer)
        event_free(screen->timer);
    if (screen->idle)
        event_free(screen->idle);
    http_exchange_free(screen->exchange);
    let_go(screen);
    free(screen);
    if (!passed && hooks.ended)
        hooks.ended(hooks.context, totals);
}

static void on_ready(evutil_socket_t fd, short what, void *argument);

static void watch(struct screen *screen, struct end *end, const struct end *other)
{
    bool closing = screen->stage == SCREEN_CLOSING;
    bool has_room = evbuffer_get_length(end->side.input) < BACKLOG_MAX &&
                    (closing || evbuffer_get_length(other->side.output) < BACKLOG_MAX);
    short what = (short)((has_room && !end->side.ended ? EV_READ : 0) |
                         (evbuffer_get_length(end->side.output) ? EV_WRITE : 0));
    if (closing && end == &screen->server)
        what = 0;
    if (what == event_pending(end->event, EV_READ | EV_WRITE, NULL))
        return;
    event_del(end->event);
    event_assign(end->event, relays_base(screen->relays), end->fd, (short)(what | EV_PERSIST),
                 on_ready, screen);
    if (what && event_add(end->event, NULL) != 0)
        screen->stage = SCREEN_BROKEN;
}

/* Closing with unread input would reset the connection, and with it the last words. */
static void advance(struct screen *screen)
{
    struct http_side *client = &screen->client.side;
    if (screen->stage == SCREEN_GREETING)
        advance_greeting(screen);
    advance_http(screen);
    bool closing = screen->stage == SCREEN_CLOSING;
    if (closing)
        evbuffer_drain(client->input, evbuffer_get_length(client->input));
    if (screen->stage < SCREEN_PASSED) {
        transmit(screen, &screen->server, client->ended && !evbuffer_get_length(client->input));
        transmit(screen, &screen->client, closing);
        watch(screen, &screen->client, &screen->server);
        watch(screen, &screen->server, &screen->client);
    }
    if (closing || screen->server.shut)
        let_go(screen);
    if (screen->stage >= SCREEN_PASSED || (screen->client.shut && client->ended))
        finish(screen);
}

static void on_ready(evutil_socket_t fd, short what, void *argument)
{
    struct screen *screen = argument;
    if (what & EV_READ)
        receive(screen, fd == screen->client.fd ? &screen->client : &screen->server);
    if (what & EV_WRITE && screen->stage == SCREEN_CLOSING)
        set_timer(screen, CLOSING_SECONDS);
    struct timeval patience = clock_interval(screen->hooks.idle_ms);
    if (screen->hooks.idle_ms)
        event_add(screen->idle, &patience);
    advance(screen);
}

static void on_idle(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct screen *screen = argument;
    screen->stage = SCREEN_BROKEN;
    finish(screen);
}

static void on_timer(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct screen *screen = argument;
    if (screen->stage == SCREEN_GREETING)
        report_unreadable(screen, "a greeting that was still too short to check after 10 s");
    finish(screen);
}

static bool open_end(struct screen *screen, struct end *end, struct relay_end given)
{
    end->fd = given.fd;
    end->side.input = given.unsent ? given.unsent : evbuffer_new();
    end->side.output = evbuffer_new();
    end->event = event_new(relays_base(screen->relays), end->fd, 0, on_ready, screen);
    return end->side.input && end->side.output && end->event;
}

void screen_start(struct relays *relays, struct relay_end client, struct relay_end server,
                  const struct screen_hooks *hooks)
{
    struct screen *screen = memory_new(sizeof *screen);
    *screen = (struct screen){.relays = relays, .hooks = *hooks, .holds = true};
    relays_hold(relays, true);
    bool ready = open_end(screen, &screen->client, client);
    ready &= open_end(screen, &screen->server, server);
    screen->timer = evtimer_new(relays_base(relays), on_timer, screen);
    screen->idle = evtimer_new(relays_base(relays), on_idle, screen);
    /* From here on, only the loop's thread touches it. */
    if (ready && screen->timer && screen->idle &&
        event_base_once(relays_base(relays), -1, EV_TIMEOUT, on_ready, screen, NULL) == 0)
        return;
    screen->stage = SCREEN_BROKEN;
    finish(screen);
}
