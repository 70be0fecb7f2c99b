/* Verdicts on lookups, connects and listeners.
 *
 * A connect carries only an address. Rules about names reach it through the names under which the
 * run looked that address up.
 */
#include "broker/policy/model.h"

#include <string.h>

bool policy_is_subdomain(const char *name, const char *domain)
{
    size_t length = strlen(name);
    size_t suffix = strlen(domain);
    return length > suffix && name[length - suffix - 1] == '.' &&
           strcmp(name + length - suffix, domain) == 0;
}

bool policy_is_localhost(const char *name)
{
    return strcmp(name, "localhost") == 0 || policy_is_subdomain(name, "localhost");
}

bool policy_is_this_machine(const struct policy *policy, const char *name)
{
    return policy_is_localhost(name) ||
           (policy->machine_name && strcmp(name, policy->machine_name) == 0);
}

static bool covers_name(const struct host_rule *rule, const char *name)
{
    switch (rule->kind) {
    case HOST_NAME:
        return strcmp(rule->name, name) == 0;
    case HOST_SUBDOMAINS:
        return policy_is_subdomain(name, rule->name);
    default:
        return rule->kind == HOST_ANY && !policy_is_localhost(name);
    }
}

static bool covers_address(const struct host_rule *rule, struct address address)
{
    enum address_class kind = address_classify(address);
    switch (rule->kind) {
    case HOST_BLOCK:
        return address_in_block(address, rule->block, rule->prefix);
    case HOST_LOOPBACK:
        return kind == ADDRESS_LOOPBACK;
    default:
        return rule->kind == HOST_ANY && (kind == ADDRESS_PUBLIC || kind == ADDRESS_PRIVATE);
    }
}

static bool covers_port(const struct host_rule *rule, const struct endpoint *endpoint)
{
    return !rule->port || rule->port == endpoint->port;
}

static bool allows_port(const struct host_rule *rule, const struct endpoint *endpoint)
{
    return covers_port(rule, endpoint) && rule->datagram == endpoint->datagram;
}

static bool denies_port(const struct host_rule *rule, const struct endpoint *endpoint)
{
    return covers_port(rule, endpoint) && (endpoint->datagram || !rule->datagram);
}

size_t policy_fixed_addresses(const struct policy *policy, const char *name,
                              struct address *addresses, size_t capacity)
{
    size_t count = 0;
    for (size_t i = 0; i < policy->fixed_hosts.count && count < capacity; i++)
        if (strcmp(policy->fixed_hosts.items[i].name, name) == 0)
            addresses[count++] = policy->fixed_hosts.items[i].block;
    return count;
}

/* With no address, any will do. */
static const struct host_rule *find_fixed(const struct policy *policy, const char *name,
                                          const struct address *address)
{
    for (size_t i = 0; i < policy->fixed_hosts.count; i++) {
        const struct host_rule *rule = &policy->fixed_hosts.items[i];
        if (strcmp(rule->name, name) == 0 && (!address || address_equal(rule->block, *address)))
            return rule;
    }
    return NULL;
}

struct verdict hosts_decide_lookup(const struct policy *policy, const char *name)
{
    if (policy_is_this_machine(policy, name))
        return verdict_allow("this machine's own name");
    for (size_t i = 0; i < policy->denied_hosts.count; i++) {
        const struct host_rule *rule = &policy->denied_hosts.items[i];
        if (!rule->port && !rule->datagram && covers_name(rule, name))
            return verdict_deny(rule->text, NULL);
    }
    for (size_t i = 0; i < policy->allowed_hosts.count; i++)
        if (covers_name(&policy->allowed_hosts.items[i], name))
            return verdict_allow(policy->allowed_hosts.items[i].text);
    const struct host_rule *fixed = find_fixed(policy, name, NULL);
    return fixed ? verdict_allow(fixed->text) : verdict_deny("not an allowed host", "--allow-host");
}

/* Whoever controls a name controls its answers, so a name alone never leads somewhere local. */
static bool may_lead_to(const struct policy *policy, const struct host_rule *rule, const char *name,
                        struct address address)
{
    enum address_class kind = address_classify(address);
    return kind == ADDRESS_PUBLIC || (kind == ADDRESS_PRIVATE && rule->kind != HOST_SUBDOMAINS) ||
           find_fixed(policy, name, &address);
}

static const struct host_rule *find_name_denial(const struct policy *policy, const char *name,
                                                const struct endpoint *endpoint)
{
    for (size_t i = 0; i < policy->denied_hosts.count; i++) {
        const struct host_rule *rule = &policy->denied_hosts.items[i];
        if (denies_port(rule, endpoint) && covers_name(rule, name))
            return rule;
    }
    return NULL;
}

/* What the names of one address say about an endpoint. */
struct name_findings {
    const struct host_rule *allowed;
    const struct host_rule *denied;
    bool guarded;
};

static void examine_name(const struct policy *policy, const char *name,
                         const struct endpoint *endpoint, struct name_findings *findings)
{
    const struct host_rule *denial = find_name_denial(policy, name, endpoint);
    if (denial) {
        findings->denied = denial;
        return;
    }
    for (size_t i = 0; i < policy->allowed_hosts.count && !findings->allowed; i++) {
        const struct host_rule *rule = &policy->allowed_hosts.items[i];
        if (!allows_port(rule, endpoint) || !covers_name(rule, name))
            continue;
        if (may_lead_to(policy, rule, name, endpoint->address))
            findings->allowed = rule;
        else
            findings->guarded = true;
    }
}

/* `*` could otherwise reach a denied name by its address. */
static bool denies_some_name(const struct policy *policy, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < policy->denied_hosts.count; i++) {
        const struct host_rule *rule = &policy->denied_hosts.items[i];
        if ((rule->kind == HOST_NAME || rule->kind == HOST_SUBDOMAINS) &&
            denies_port(rule, endpoint))
            return true;
    }
    return false;
}

static struct verdict decide_by_address(const struct policy *policy,
                                        const struct endpoint *endpoint, bool guarded)
{
    const char *reason =
        guarded ? "a name may not lead to this kind of address" : "not an allowed host";
    for (size_t i = 0; i < policy->allowed_hosts.count; i++) {
        const struct host_rule *rule = &policy->allowed_hosts.items[i];
        if (!allows_port(rule, endpoint) || !covers_address(rule, endpoint->address))
            continue;
        if (rule->kind != HOST_ANY || !denies_some_name(policy, endpoint))
            return verdict_allow(rule->text);
        reason = "names are denied, and the run did not look this address up";
    }
    struct verdict verdict = verdict_deny(reason, "--allow-host");
    verdict.flag_takes_address = guarded;
    return verdict;
}

struct verdict hosts_decide_connect(const struct policy *policy, const struct question *question)
{
    const struct endpoint *endpoint = &question->endpoint;
    for (size_t i = 0; i < policy->denied_hosts.count; i++) {
        const struct host_rule *rule = &policy->denied_hosts.items[i];
        if (denies_port(rule, endpoint) && covers_address(rule, endpoint->address))
            return verdict_deny(rule->text, NULL);
    }
    if (question->own)
        return verdict_allow("the run's own listener");

    struct name_findings findings = {0};
    for (const struct host_names *names = question->names; names; names = names->next)
        examine_name(policy, names->name, endpoint, &findings);
    if (findings.allowed)
        return verdict_allow(findings.allowed->text);
    if (findings.denied)
        return verdict_deny(findings.denied->text, NULL);
    return decide_by_address(policy, endpoint, findings.guarded);
}

/* Allowed means reachable from other machines; loopback needs no verdict. */
struct verdict hosts_decide_listen(const struct policy *policy, const struct endpoint *endpoint)
{
    for (size_t i = 0; i < policy->listeners.count; i++) {
        const struct host_rule *rule = &policy->listeners.items[i];
        if (allows_port(rule, endpoint) &&
            (rule->kind == HOST_ANY || covers_address(rule, endpoint->address)))
            return verdict_allow(rule->text);
    }
    return verdict_deny("listeners are held to loopback", "--allow-listen");
}
