/* What is left of a client once its bytes are only carried. */
#include "broker/proxy/parts.h"

#include <string.h>

#include "broker/egress/screen.h"
#include "common/scope.h"

struct tunnel {
    struct proxy *proxy;
    struct visitor visitor;
    struct site site;
    bool has_address;
};

static void on_relay_ended(void *proxy, struct relay_totals totals)
{
    (void)totals;
    entrance_note_leaving(proxy, false);
}

static void on_screen_ended(void *context, struct relay_totals totals)
{
    AUTO_FREE struct tunnel *tunnel = context;
    on_relay_ended(tunnel->proxy, totals);
}

static void note(const struct tunnel *tunnel, const struct site *site, struct verdict verdict)
{
    AUTO_FREE char *target = site_text(site);
    journal_server_name(&tunnel->proxy->journal, &tunnel->visitor, target, verdict);
}

static bool names_its_destination(const struct tunnel *tunnel, const char *name)
{
    return name[0] && (strcmp(name, tunnel->site.name) == 0 ||
                       (policy_is_localhost(name) && site_is_loopback(&tunnel->site)));
}

/* A client that names no server gets whatever the address serves, so the address must be allowed.
 */
static struct verdict judge(const struct tunnel *tunnel, const struct site *named)
{
    const struct policy *policy = tunnel->proxy->rules->policy;
    if (named)
        return route_judge_as_given(policy, named);
    struct verdict verdict =
        route_judge_as_given(policy, &(struct site){"", tunnel->site.endpoint});
    return tunnel->has_address && verdict.allowed
               ? verdict
               : (struct verdict){.rule = "the client named no server (--check-server-name)"};
}

static bool allows(void *context, const struct site *named, char reason[EGRESS_REASON_SIZE])
{
    const struct tunnel *tunnel = context;
    struct site site = named ? *named : tunnel->site;
    site.endpoint.port = tunnel->site.endpoint.port;
    if (named && names_its_destination(tunnel, site.name))
        return true;
    struct verdict verdict = judge(tunnel, named ? &site : NULL);
    note(tunnel, &site, verdict);
    AUTO_FREE char *line = route_explain(&site, "is denied", verdict.rule);
    (void)snprintf(reason, EGRESS_REASON_SIZE, "%s", line);
    return verdict.allowed;
}

static void on_unreadable(void *context, const char *reason)
{
    const struct tunnel *tunnel = context;
    note(tunnel, &tunnel->site, (struct verdict){.rule = reason});
}

void tunnel_start(struct client *client)
{
    struct proxy *proxy = client->proxy;
    const struct route *route = errand_route(client->errand);
    struct relay_end near = peer_hand_over(&client->near, &client->far);
    struct relay_end far = peer_hand_over(&client->far, &client->near);
    if (!proxy->rules->check_server_name || client->switched) {
        relay_start(proxy->relays, near, far, on_relay_ended, proxy);
        return;
    }
    struct tunnel *tunnel = memory_new(sizeof *tunnel);
    *tunnel = (struct tunnel){proxy, client->visitor, route->site, route->has_address};
    screen_start(proxy->relays, near, far,
                 &(struct screen_hooks){.context = tunnel,
                                        .allows = allows,
                                        .unreadable = on_unreadable,
                                        .ended = on_screen_ended,
                                        .idle_ms = proxy->limits.idle_ms});
}
