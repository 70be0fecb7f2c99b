/* --observe. The user's policy still gives every verdict, but a denial stands only if a second,
 * lenient policy denies the same thing. The backstop is compiled from that one, so what it closes
 * holds as in any run: credential stores, postern's state, devices, /proc and /sys, and link-local
 * addresses, where a cloud machine's credentials are. */
#include "broker/trace/parts.h"

#include "common/scope.h"

enum {
    DNS_PORT = 53
};

static bool add(struct policy *lenient, enum rule_kind kind, const char *value,
                struct failure *failure)
{
    struct rule rule = {
        .kind = kind, .source = "--observe", .value = value, .directory = "/", .literal = true};
    return policy_add(lenient, &rule, failure);
}

/* Each root is named apart from /, so that Landlock lets a program that is made there be run. */
static bool add_roots(struct policy *lenient, const struct policy *policy, const char *home,
                      struct failure *failure)
{
    const struct strings *roots = policy_write_roots(policy);
    AUTO_FREE char *real_home = realpath(home, NULL);
    for (size_t i = 0; i < roots->count; i++)
        if (access(roots->items[i], F_OK) == 0 &&
            !add(lenient, RULE_ALLOW_WRITE, roots->items[i], failure))
            return false;
    return add(lenient, RULE_ALLOW_WRITE, "/", failure) &&
           (!real_home || add(lenient, RULE_ALLOW_WRITE, real_home, failure));
}

static bool add_network(struct policy *lenient, struct failure *failure)
{
    static const char *const hosts[] = {"*", "localhost", "udp://*", "udp://localhost"};
    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        if (!add(lenient, RULE_ALLOW_HOST, hosts[i], failure))
            return false;
    return add(lenient, RULE_ALLOW_ALL_SOCKETS, "", failure);
}

static bool load(struct policy *lenient, const struct rule *rules, size_t count,
                 struct failure *failure)
{
    AUTO_FREE char *directory = getcwd(NULL, 0);
    for (size_t i = 0; i < count; i++) {
        struct rule rule = rules[i];
        rule.directory = rule.directory ? rule.directory : directory;
        if ((rule.kind == RULE_HIDE || rule.kind == RULE_ADD_HOST) &&
            !policy_add(lenient, &rule, failure))
            return false;
    }
    return add_network(lenient, failure);
}

struct policy *observe_policy(const struct policy *policy, const struct rule *rules, size_t count,
                              const struct layout *layout, struct failure *failure)
{
    struct policy *lenient = policy_new(layout->home);
    policy_drop_protections(lenient);
    if (load(lenient, rules, count, failure) && add_roots(lenient, policy, layout->home, failure) &&
        policy_seal(lenient, layout, failure))
        return lenient;
    policy_free(lenient);
    return NULL;
}

static enum presence nothing_is_own(void *context, const char *path)
{
    (void)context;
    (void)path;
    return PRESENCE_FOREIGN;
}

static bool allows(const struct policy *lenient, const struct question *question)
{
    return policy_decide(lenient, &(struct facts){nothing_is_own, NULL}, question).allowed;
}

/* Two denials are not refusals, and so stand: a wildcard listener works, though held to loopback,
 * and a DNS query is answered, by the broker. */
bool observe_lets(const struct policy *lenient, const struct question *question)
{
    const struct endpoint *endpoint = &question->endpoint;
    if (question->op == OP_LISTEN)
        return !address_is_wildcard(endpoint->address) &&
               address_classify(endpoint->address) != ADDRESS_LOOPBACK;
    if (question->op == OP_CONNECT && !question->path && endpoint->datagram &&
        endpoint->port == DNS_PORT)
        return false;
    /* An agent's socket in a credential store is part of the store. */
    if (question->op == OP_CONNECT && question->path && question->path[0] == '/' &&
        !allows(lenient, &(struct question){.op = OP_READ, .path = question->path}))
        return false;
    return allows(lenient, question);
}
