/* While the pool has a trip, the loop touches only its `client`. */
#include "broker/serve/parts.h"

#include <string.h>

#include "broker/serve/pool.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    FAIR_CHANCE_MS = 2000 /* with less left, a failure would not be the host's */
};

struct trip {
    struct task task; /* first */
    struct proxy *proxy;
    struct client *client; /* NULL once it has been dropped */
    struct visitor visitor;
    struct site site; /* as it was asked for */
    struct route route;
    uint64_t deadline_ms;
    bool under_way;
};

static const char too_slow[] = "no connection was made in time";

static void trip_free(struct trip *trip)
{
    scope_close(&trip->route.fd);
    rules_release(trip->route.rules);
    free(trip);
}

static void answer(struct client *client, const struct route *route)
{
    if (client->socks)
        socks_routed(client, route);
    else
        web_routed(client, route);
}

/* The decision is logged before the client can act on it. */
static void conclude(struct trip *trip)
{
    struct client *client = trip->client;
    scope_close(&trip->route.begun);
    access_log_route(&trip->proxy->log, &trip->visitor, &trip->route);
    if (!client) {
        trip_free(trip);
        return;
    }
    if (trip->route.fd >= 0)
        leg_attach(&client->far, trip->proxy->base, scope_take_fd(&trip->route.fd));
    answer(client, &trip->route);
}

static void work(struct task *task)
{
    struct trip *trip = (struct trip *)task;
    uint64_t now = clock_ms();
    if (now + FAIR_CHANCE_MS >= trip->deadline_ms)
        route_give_up(&trip->route, ROUTE_BUSY, ETIMEDOUT, too_slow);
    else
        route_dial(&trip->route, (int)(trip->deadline_ms - now));
}

static void done(struct task *task)
{
    struct trip *trip = (struct trip *)task;
    struct client *client = trip->client;
    trip->under_way = false;
    conclude(trip);
    if (client)
        client_advance(client);
}

/* The rules never change, so the same ones say the same of the same site and address. */
static bool can_reuse(const struct client *client, const struct site *site)
{
    const struct trip *last = client->trip;
    return client->far.fd >= 0 && last->route.rules == client->proxy->rules &&
           strcmp(last->site.name, site->name) == 0 &&
           (site->name[0] ? last->site.endpoint.port == site->endpoint.port
                          : endpoint_equal(&last->site.endpoint, &site->endpoint));
}

void trip_start(struct client *client, const struct site *site, bool for_http)
{
    struct proxy *proxy = client->proxy;
    client->far_was_used = for_http && can_reuse(client, site);
    if (client->far_was_used) {
        conclude(client->trip);
        return;
    }
    leg_close(&client->far);
    trip_drop(client);
    struct trip *trip = client->trip = memory_new(sizeof *trip);
    *trip = (struct trip){
        .task = {.work = work, .done = done},
        .proxy = proxy,
        .client = client,
        .visitor = client->visitor,
        .site = *site,
        .route = {.rules = rules_hold(proxy->rules),
                  .listeners = &proxy->listeners,
                  .site = *site,
                  .for_http = for_http},
        .deadline_ms = clock_ms() + EGRESS_DIAL_MS,
    };
    if (route_plan(&trip->route)) {
        AUTO_FREE char *lane = site_text(site);
        trip->under_way = pool_submit(proxy->pool, &trip->task, lane);
        if (trip->under_way) {
            client_enter(client, CLIENT_DIALLING);
            return;
        }
        route_give_up(&trip->route, ROUTE_BUSY, EAGAIN, "the proxy cannot start a thread");
    }
    conclude(trip);
}

const struct route *trip_route(const struct trip *trip)
{
    return &trip->route;
}

void trip_expire(struct client *client)
{
    struct route route = {.site = client->trip->site, .verdict.allowed = true};
    route_give_up(&route, ROUTE_UNREACHABLE, ETIMEDOUT, too_slow);
    trip_drop(client);
    answer(client, &route);
}

/* One that is still queued is taken out, or clients that come and go could fill the queue. */
void trip_drop(struct client *client)
{
    struct trip *trip = scope_take((void *)&client->trip);
    if (!trip)
        return;
    trip->client = NULL;
    if (!trip->under_way) {
        trip_free(trip);
    } else if (pool_withdraw(trip->proxy->pool, &trip->task)) {
        route_give_up(&trip->route, ROUTE_BUSY, ECANCELED, "it was given up while it was queued");
        conclude(trip);
    }
}
