#include "broker/egress/screen.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "broker/egress/leg.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    BACKLOG_MAX = 1 << 17, /* bytes owed to one end, before the other is no longer read */
    GREETING_SECONDS = 10, /* from its first byte */
    CLOSING_SECONDS = 30,  /* without progress */
};

struct screen {
    struct relays *relays;
    struct screen_hooks hooks;
    struct leg client, server;
    bool client_shut, server_shut; /* each has been told that nothing more will come */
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
        http_write_refusal(screen->exchange, screen->client.side.output, status, reason, true);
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
    const void *bytes = evbuffer_pullup(client->input, -1);
    enum greeting greeting = server_name_find(bytes, size, name);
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
    } else if (greeting == GREETING_OTHER ||
               (greeting == GREETING_PARTIAL && server_name_is_bare_word(bytes, size))) {
        screen->stage = SCREEN_PASSED;
    } else {
        report_unreadable(screen, greeting == GREETING_BAD
                                      ? "a greeting that cannot be checked"
                                      : "a greeting that ended before it could be checked");
        begin_closing(screen);
    }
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
    bool passed = screen->stage == SCREEN_PASSED;
    if (passed)
        relay_start(screen->relays, leg_hand_over(&screen->client, &screen->server),
                    leg_hand_over(&screen->server, &screen->client), hooks.ended, hooks.context);
    if (screen->stage == SCREEN_BROKEN) {
        leg_reset(&screen->client);
        leg_reset(&screen->server);
    }
    leg_release(&screen->client);
    leg_release(&screen->server);
    if (screen->timer)
        event_free(screen->timer);
    if (screen->idle)
        event_free(screen->idle);
    http_exchange_free(screen->exchange);
    let_go(screen);
    free(screen);
    if (!passed && hooks.ended)
        hooks.ended(hooks.context);
}

static void transmit(struct leg *leg, bool nothing_follows, bool *shut)
{
    if (!leg_flush(leg) && nothing_follows && !*shut)
        *shut = shutdown(leg->fd, SHUT_WR) == 0 || errno == ENOTCONN;
}

static bool has_room(const struct evbuffer *buffer)
{
    return evbuffer_get_length(buffer) < BACKLOG_MAX;
}

static void move_bytes(struct screen *screen, bool closing)
{
    struct http_side *client = &screen->client.side;
    struct http_side *server = &screen->server.side;
    size_t owed = evbuffer_get_length(client->output);
    transmit(&screen->server, client->ended && !evbuffer_get_length(client->input),
             &screen->server_shut);
    transmit(&screen->client, closing, &screen->client_shut);
    if (closing && evbuffer_get_length(client->output) < owed)
        set_timer(screen, CLOSING_SECONDS);
    if (screen->client.deaf)
        screen->stage = SCREEN_BROKEN;
    leg_watch(&screen->client, has_room(client->input) && (closing || has_room(server->output)));
    leg_watch(&screen->server, !closing && has_room(server->input) && has_room(client->output));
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
    if (screen->stage < SCREEN_PASSED)
        move_bytes(screen, closing);
    if (closing || screen->server_shut)
        let_go(screen);
    if (screen->stage >= SCREEN_PASSED || (screen->client_shut && client->ended))
        finish(screen);
}

/* A server that has stopped reading may still have a reply to give. */
static void on_stirred(void *argument)
{
    struct screen *screen = argument;
    if (screen->client.reset || (screen->server.reset && !screen->server.deaf))
        screen->stage = SCREEN_BROKEN;
    struct timeval patience = clock_interval(screen->hooks.idle_ms);
    if (screen->hooks.idle_ms)
        event_add(screen->idle, &patience);
    advance(screen);
}

/* A reply's body names no site, so it need not be read. */
static bool pour_body(void *argument, size_t size)
{
    struct screen *screen = argument;
    struct leg *client = &screen->client;
    size_t most = screen->stage == SCREEN_HTTP ? http_reply_lets_pass(screen->exchange) : 0;
    if (!most || evbuffer_get_length(screen->server.side.input) ||
        evbuffer_get_length(client->side.output))
        return false;
    size_t taken = relays_pour(screen->relays, screen->server.fd, client->fd, MIN(most, size),
                               client->side.output);
    http_reply_passed(screen->exchange, taken);
    return taken;
}

static void on_start(evutil_socket_t fd, short what, void *screen)
{
    (void)fd;
    (void)what;
    on_stirred(screen);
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

static void take_end(struct screen *screen, struct leg *leg, struct relay_end given)
{
    leg_init(leg, on_stirred, screen);
    leg_attach(leg, relays_base(screen->relays), given.fd);
    if (given.unsent) {
        evbuffer_add_buffer(leg->side.input, given.unsent);
        evbuffer_free(given.unsent);
    }
}

void screen_start(struct relays *relays, struct relay_end client, struct relay_end server,
                  const struct screen_hooks *hooks)
{
    struct screen *screen = memory_new(sizeof *screen);
    *screen = (struct screen){.relays = relays, .hooks = *hooks, .holds = true};
    relays_hold(relays, true);
    take_end(screen, &screen->client, client);
    take_end(screen, &screen->server, server);
    screen->server.diverts = pour_body;
    screen->timer = evtimer_new(relays_base(relays), on_timer, screen);
    screen->idle = evtimer_new(relays_base(relays), on_idle, screen);
    /* From here on, only the loop's thread touches it. */
    if (screen->timer && screen->idle &&
        event_base_once(relays_base(relays), -1, EV_TIMEOUT, on_start, screen, NULL) == 0)
        return;
    screen->stage = SCREEN_BROKEN;
    finish(screen);
}
