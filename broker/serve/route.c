/* A name is looked up once, and only if the policy knows it. Each address is then judged by itself,
 * and a socket is connected to that very address, so a second answer can change nothing. */
#include "broker/serve/route.h"

#include <netdb.h>
#include <poll.h>
#include <string.h>

#include "broker/egress/screen.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    SHOWN_HOST_MAX = 80,
    ATTEMPT_MS = 4000, /* for an address that is not the last: time for two lost packets */
};

static const struct verdict loop = {.rule = "it is this proxy itself"};

void route_give_up(struct route *route, enum route_outcome outcome, int error, const char *reason)
{
    route->outcome = outcome;
    route->error = error;
    (void)snprintf(route->reason, sizeof route->reason, "%s", reason);
}

const char *route_cause(const struct route *route)
{
    return route->verdict.allowed ? route->reason : route->verdict.rule;
}

bool route_checks_name(const struct route *route)
{
    return screen_is_needed(route->rules->name_check, route->site.endpoint.port, route->verdict);
}

/* The host is cut short, to leave room on a refusal's one line for the rule. */
char *route_explain(const struct site *site, const char *outcome, const char *cause)
{
    char host[HOST_NAME_SIZE];
    site_host(site, host);
    return memory_format("%.*s%s:%u %s: %s", SHOWN_HOST_MAX, host,
                         strlen(host) > SHOWN_HOST_MAX ? "..." : "", site->endpoint.port, outcome,
                         cause);
}

static struct verdict judge(const struct route *route, const struct question *question,
                            enum upstream_search search)
{
    const struct rules *rules = route->rules;
    struct question asked = *question;
    asked.own = rules->is_own && rules->is_own(rules->owner, &asked.endpoint);
    asked.to_upstream = upstreams_are_target(rules->upstreams, question, search);
    struct verdict verdict = policy_decide(rules->policy, NULL, &asked);
    return verdict.allowed && listeners_have_endpoint(route->listeners, &question->endpoint)
               ? loop
               : verdict;
}

static struct verdict decide(void *route, const struct question *question)
{
    return judge(route, question, UPSTREAM_LOOKED_UP);
}

static struct verdict decide_address(struct route *route, const char *name, struct address address)
{
    struct question question = {.op = OP_CONNECT,
                                .endpoint = {address, route->site.endpoint.port, false},
                                .names = name[0] ? &(struct host_names){NULL, name} : NULL};
    return decide(route, &question);
}

static struct verdict decide_name(const struct rules *rules, const struct site *site)
{
    struct question question = {.op = OP_CONNECT,
                                .endpoint = site->endpoint,
                                .names = &(struct host_names){NULL, site->name},
                                .unresolved = true};
    question.to_upstream = upstreams_are_target(rules->upstreams, &question, UPSTREAM_AS_GIVEN);
    return policy_decide(rules->policy, NULL, &question);
}

static bool breaker_lets_through(struct route *route)
{
    struct breaker *breaker = route->rules->breaker;
    if (!breaker || breaker_admits(breaker, &route->site, clock_ms(), route->reason))
        return true;
    route->outcome = ROUTE_PAUSED;
    return false;
}

/* The user has said what such a name stands for, so it is judged by its addresses. */
static bool is_local_name(const struct policy *policy, const char *name)
{
    return policy_is_this_machine(policy, name) ||
           policy_fixed_addresses(policy, name, &(struct address){0}, 1);
}

static void tell_breaker(const struct route *route, bool reached)
{
    struct breaker *breaker = route->rules->breaker;
    if (breaker && reached)
        breaker_note_success(breaker, &route->site);
    else if (breaker)
        breaker_note_failure(breaker, &route->site, clock_ms(), 1);
}

static void take_result(struct route *route, const struct dialled *dialled)
{
    enum route_outcome outcome = dialled->fd >= 0                   ? ROUTE_CONNECTED
                                 : dialled->outcome == DIAL_REFUSED ? ROUTE_DENIED
                                 : dial_ran_short(dialled->error)   ? ROUTE_BUSY
                                                                    : ROUTE_UNREACHABLE;
    route->forwarding = dialled->outcome == DIAL_FORWARDING;
    route->fd = dialled->fd;
    route_give_up(route, outcome, dialled->error, dialled->reason);
    if (dialled->outcome == DIAL_CONNECTED ||
        (outcome == ROUTE_UNREACHABLE && dialled->outcome == DIAL_FAILED))
        tell_breaker(route, outcome == ROUTE_CONNECTED);
}

static void conclude(struct route *route, int patience_ms)
{
    struct dialled dialled = dial_conclude(scope_take_fd(&route->begun), patience_ms);
    take_result(route, &dialled);
}

/* Loopback answers at once, unless its backlog is full, so a thread would only add two wake-ups.
 * Returns whether one is needed after all. */
static bool dial_loopback(struct route *route)
{
    if (!breaker_lets_through(route))
        return false;
    route->begun = dial_begin(&route->site.endpoint);
    if (route->begun >= 0 && poll(&(struct pollfd){route->begun, POLLOUT, 0}, 1, 0) != 1)
        return true;
    conclude(route, EGRESS_DIAL_MS);
    return false;
}

bool route_plan(struct route *route)
{
    struct site *site = &route->site;
    const struct policy *policy = route->rules->policy;
    route->fd = route->begun = -1;
    route->outcome = ROUTE_DENIED;
    route->has_address = !site->name[0];
    if (route->has_address) {
        site->endpoint.address = address_as_dialled(site->endpoint.address);
        route->verdict =
            judge(route, &(struct question){.op = OP_CONNECT, .endpoint = site->endpoint},
                  UPSTREAM_AS_GIVEN);
    } else if (is_local_name(policy, site->name)) {
        route->verdict =
            policy_decide(policy, NULL, &(struct question){.op = OP_LOOKUP, .name = site->name});
    } else {
        route->verdict = decide_name(route->rules, site);
    }
    bool is_near = route->has_address && !upstreams_exist(route->rules->upstreams) &&
                   address_classify(site->endpoint.address) == ADDRESS_LOOPBACK;
    return route->verdict.allowed && (!is_near || dial_loopback(route));
}

/* ---- The part that blocks ---- */

/* A resolver that has no descriptor reports that the name does not exist. */
static void fail_lookup(struct route *route, int code)
{
    AUTO_FD int spare = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (spare < 0) {
        route_give_up(route, ROUTE_BUSY, errno, strerror(errno));
        return;
    }
    route_give_up(route, ROUTE_UNREACHABLE, EHOSTUNREACH, gai_strerror(code ? code : EAI_NONAME));
    tell_breaker(route, false);
}

static struct dialled dial_through(struct route *route, const struct site *site, int patience_ms)
{
    route->asked = *site;
    return (route->for_http ? dial_upstream_for_http : dial_upstream)(route->upstream, site,
                                                                      patience_ms);
}

/* An upstream is given the address too, or it might find another. */
static struct dialled dial_address(struct route *route, int patience_ms)
{
    route->upstream = upstreams_choose(route->rules->upstreams, &route->site);
    return route->upstream
               ? dial_through(route, &(struct site){.endpoint = route->site.endpoint}, patience_ms)
               : dial_endpoint(&route->site.endpoint, patience_ms);
}

static void dial_in_turn(struct route *route, const char *name, const struct lookup *lookup,
                         int patience_ms)
{
    uint64_t deadline = clock_ms() + (uint64_t)patience_ms;
    struct dialled dialled = {.fd = -1};
    for (size_t i = 0; i < lookup->count && dialled.fd < 0 && patience_ms > 0; i++) {
        bool is_last = i + 1 == lookup->count || patience_ms < ATTEMPT_MS;
        route->site.endpoint.address = lookup->addresses[i];
        route->verdict = decide_address(route, name, lookup->addresses[i]);
        if (!route->verdict.allowed)
            return;
        dialled = dial_address(route, is_last ? patience_ms : ATTEMPT_MS);
        patience_ms = (int)((int64_t)deadline - (int64_t)clock_ms());
    }
    take_result(route, &dialled);
}

static struct verdict decide_search(void *context, const struct question *question)
{
    const struct route *route = context;
    return policy_decide(route->rules->policy, NULL, question);
}

/* `name` becomes the one that the addresses are judged by. False if there are none. */
static bool vet_name(struct route *route, struct vetted *vetted, char name[HOST_NAME_SIZE])
{
    const struct policy *policy = route->rules->policy;
    struct lookup found;
    memcpy(name, route->site.name, HOST_NAME_SIZE);
    int code = resolve_locally(policy, name, &found)
                   ? 0
                   : resolve_name(decide_search, route, route->site.name, true, &found, name);
    if (code)
        fail_lookup(route, code);
    else
        *vetted = vet_addresses(decide, route, name, &found, route->site.endpoint.port);
    return !code;
}

static void deny(struct route *route, const struct vetted *vetted)
{
    route->verdict = vetted->verdict;
    route->site.endpoint = vetted->denied;
    route->has_address = true;
}

static void dial_name(struct route *route, int patience_ms)
{
    struct vetted vetted;
    char name[HOST_NAME_SIZE];
    if (!vet_name(route, &vetted, name))
        return;
    route->has_address = true;
    if (vetted.allowed.count)
        dial_in_turn(route, name, &vetted.allowed, patience_ms);
    else
        deny(route, &vetted);
}

static void pass_name_on(struct route *route, int patience_ms)
{
    struct vetted vetted = {.verdict.allowed = true};
    char name[HOST_NAME_SIZE];
    if (policy_denies_addresses(route->rules->policy) && !vet_name(route, &vetted, name))
        return;
    if (!vetted.verdict.allowed) {
        deny(route, &vetted);
        return;
    }
    struct dialled dialled = dial_through(route, &route->site, patience_ms);
    take_result(route, &dialled);
}

void route_dial(struct route *route, int patience_ms)
{
    const struct site *site = &route->site;
    if (route->begun >= 0) {
        conclude(route, patience_ms);
        return;
    }
    if (!breaker_lets_through(route))
        return;
    if (!site->name[0])
        dial_in_turn(route, "", &(struct lookup){{site->endpoint.address}, 1}, patience_ms);
    else if (!is_local_name(route->rules->policy, site->name) &&
             (route->upstream = upstreams_choose(route->rules->upstreams, site)))
        pass_name_on(route, patience_ms);
    else
        dial_name(route, patience_ms);
}
