/* While the pool has an errand, the loop touches only its `client` and `abandoned`. */
#include "broker/proxy/parts.h"

#include <stdatomic.h>
#include <string.h>

#include "broker/proxy/pool.h"
#include "common/clock.h"
#include "common/scope.h"

struct errand {
    struct task task; /* first */
    struct proxy *proxy;
    struct client *client; /* NULL once it has been dropped */
    struct visitor visitor;
    struct site site; /* as it was asked for */
    struct route route;
    uint64_t deadline_ms;
    bool under_way;
    atomic_bool abandoned;
};

static const char too_slow[] = "no connection was made in time";

static void errand_free(struct errand *errand)
{
    scope_close(&errand->route.fd);
    rules_release(errand->route.rules);
    free(errand);
}

static void answer(struct client *client, const struct route *route)
{
    if (client->socks)
        socks_routed(client, route);
    else
        web_routed(client, route);
}

/* The decision is logged before the client can act on it. */
static void conclude(struct errand *errand)
{
    struct client *client = errand->client;
    journal_route(&errand->proxy->journal, &errand->visitor, &errand->route);
    if (!client) {
        errand_free(errand);
        return;
    }
    if (errand->route.fd >= 0)
        peer_attach(&client->far, errand->proxy->base, scope_take_fd(&errand->route.fd));
    answer(client, &errand->route);
}

static void work(struct task *task)
{
    struct errand *errand = (struct errand *)task;
    uint64_t now = clock_ms();
    if (errand->abandoned)
        route_give_up(&errand->route, ROUTE_BUSY, ECANCELED, "the client did not wait");
    else if (now >= errand->deadline_ms)
        route_give_up(&errand->route, ROUTE_BUSY, ETIMEDOUT, too_slow);
    else
        route_dial(&errand->route, (int)(errand->deadline_ms - now));
}

static void done(struct task *task)
{
    struct errand *errand = (struct errand *)task;
    struct client *client = errand->client;
    errand->under_way = false;
    conclude(errand);
    if (client)
        client_advance(client);
}

static unsigned char lane_of(const struct site *site)
{
    char host[HOST_NAME_SIZE];
    site_host(site, host);
    return (unsigned char)(site_hash(host) + site->endpoint.port);
}

/* The rules never change, so the same ones say the same of the same site and address. */
static bool can_reuse(const struct client *client, const struct site *site)
{
    const struct errand *last = client->errand;
    return client->far.fd >= 0 && last->route.rules == client->proxy->rules &&
           strcmp(last->site.name, site->name) == 0 &&
           (site->name[0] ? last->site.endpoint.port == site->endpoint.port
                          : endpoint_equal(&last->site.endpoint, &site->endpoint));
}

void errand_start(struct client *client, const struct site *site, bool for_http)
{
    struct proxy *proxy = client->proxy;
    client->far_was_used = for_http && can_reuse(client, site);
    if (client->far_was_used) {
        conclude(client->errand);
        return;
    }
    peer_close(&client->far);
    errand_drop(client);
    struct errand *errand = client->errand = memory_new(sizeof *errand);
    *errand = (struct errand){
        .task = {.work = work, .done = done, .lane = lane_of(site)},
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
    if (route_plan(&errand->route)) {
        errand->under_way = pool_submit(proxy->pool, &errand->task);
        if (errand->under_way) {
            client_enter(client, CLIENT_DIALLING);
            return;
        }
        route_give_up(&errand->route, ROUTE_BUSY, EAGAIN, "the proxy cannot start a thread");
    }
    conclude(errand);
}

const struct route *errand_route(const struct errand *errand)
{
    return &errand->route;
}

void errand_expire(struct client *client)
{
    struct route route = {.site = client->errand->site, .verdict.allowed = true};
    route_give_up(&route, ROUTE_UNREACHABLE, ETIMEDOUT, too_slow);
    errand_drop(client);
    answer(client, &route);
}

void errand_drop(struct client *client)
{
    struct errand *errand = scope_take((void *)&client->errand);
    if (errand && errand->under_way) {
        errand->client = NULL;
        errand->abandoned = true;
    } else if (errand) {
        errand_free(errand);
    }
}
