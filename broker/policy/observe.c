/* trace --observe. The policy gives its verdicts as ever, and this says which denials to overlook.
 * No rule leads here: only the launch of a trace calls policy_observe(). */
#include "broker/policy/model.h"

#include <stdlib.h>
#include <string.h>

#include "broker/policy/match.h"
#include "common/path.h"

enum {
    DNS_PORT = 53
};

/* With the home directory as a root, Landlock lets a program that is installed there be run. */
void policy_observe(struct policy *policy)
{
    char *home = realpath(policy->home, NULL);
    if (home)
        strings_add(&policy->growing_roots, home);
    strings_add(&policy->write_roots, memory_copy("/"));
    policy->strict_reason = "--observe";
    policy->observed = true;
    const char *named = getenv("SSH_AUTH_SOCK");
    char *agent = named ? realpath(named, NULL) : NULL;
    policy->ssh_agent = agent ? policy_keep(policy, agent) : NULL;
}

/* Moving the way to a denied path would bring it out under a name that no rule covers. */
static bool overlooks_write(const struct path_match *match, const struct question *question)
{
    return !match->rule[PATH_FIRM] &&
           !(match->rule[PATH_SYSTEM] && !match->rule[PATH_SHARED] && !question->passing) &&
           !(question->change == CHANGE_SYMLINK && match->way) &&
           !(question->change == CHANGE_DIRECTORY && match->fixed_way) &&
           !(question->change >= CHANGE_REMOVE && match_ends_at(match, PATH_ROOT));
}

static bool is_key_agent(const struct policy *policy, const char *socket)
{
    static const char *const names[] = {"agent.", "ssh-agent", "openssh_agent", "S.gpg-agent"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(path_last(socket), names[i], strlen(names[i])) == 0)
            return true;
    return strstr(socket, "/keyring/") ||
           (policy->ssh_agent && strcmp(socket, policy->ssh_agent) == 0);
}

/* A disk's device holds every credential store, and an agent's socket is as good as one. */
static bool overlooks_path(const struct policy *policy, const struct question *question)
{
    struct path_match match;
    if (question->path[0] != '/')
        return question->op == OP_CONNECT;
    tree_match(policy->paths, question->path, NULL, &match);
    if (question->op == OP_CONNECT && is_key_agent(policy, question->path))
        return false;
    if (match.overflow || match.rule[PATH_CLOSED] || match.rule[PATH_SECRET] || question->device)
        return false;
    return question->op != OP_WRITE || overlooks_write(&match, question);
}

/* A cloud machine's credentials are at a link-local address. A query that is denied is still
 * answered, by the broker, which so learns the name. */
static bool overlooks_endpoint(const struct question *question)
{
    const struct endpoint *endpoint = &question->endpoint;
    enum address_class kind = address_classify(endpoint->address);
    return !(endpoint->datagram && endpoint->port == DNS_PORT) &&
           (question->unresolved || kind <= ADDRESS_PRIVATE || kind == ADDRESS_LOOPBACK);
}

bool policy_overlooks(const struct policy *policy, const struct question *question)
{
    if (!policy->observed)
        return false;
    switch (question->op) {
    case OP_READ:
    case OP_WRITE:
        return overlooks_path(policy, question);
    case OP_EXEC:
    case OP_LOOKUP:
        return true;
    case OP_CONNECT:
        return question->path ? overlooks_path(policy, question) : overlooks_endpoint(question);
    case OP_LISTEN: /* a wildcard listener works anyway, held to loopback */
        return address_classify(question->endpoint.address) != ADDRESS_UNSPECIFIED &&
               address_classify(question->endpoint.address) != ADDRESS_LOOPBACK;
    default:
        return false;
    }
}
