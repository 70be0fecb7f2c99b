/* Whose a denied path is, and whether a role may ask for it. */
#include "broker/policy/roles.h"

#include <string.h>

#include "broker/policy/model.h"
#include "common/path.h"
#include "common/scope.h"

const char *policy_role_workspace(const struct policy *policy)
{
    return policy->role.workspace;
}

/* What is private belongs to the roles that say so, whoever's territory lies around it. */
static char *owners_by(const struct role_rules *role, const char *path, enum path_kind kind)
{
    char *names = NULL;
    for (size_t i = 0; i < role->owner_count; i++) {
        struct path_match match;
        tree_match(role->owners[i].paths, path, NULL, &match);
        if (match.rule[kind] && (kind == PATH_CLOSED || !match.rule[PATH_DENY_WRITE]))
            scope_replace(&names, memory_format("%s%s%s", names ? names : "", names ? ", " : "",
                                                role->owners[i].name));
    }
    return names;
}

char *policy_owners(const struct policy *policy, const char *path)
{
    char *names = owners_by(&policy->role, path, PATH_CLOSED);
    return names ? names : owners_by(&policy->role, path, PATH_WRITABLE);
}

static size_t length_if_within(const char *path, const char *root)
{
    return path_within(path, root) ? strlen(root) : 0;
}

/* A workspace or a home may itself lie in a temporary directory. */
static bool is_temporary(const struct policy *policy, const char *path)
{
    const struct role_rules *role = &policy->role;
    for (size_t i = 0; i < role->temporary.count; i++) {
        size_t length = length_if_within(path, role->temporary.items[i]);
        if (length > length_if_within(path, role->workspace) &&
            length > length_if_within(path, role->home)) {
            AUTO_FREE char *owners = policy_owners(policy, path);
            return !owners;
        }
    }
    return false;
}

/* Granting such a name would lift its protection, even one that is not in force yet. */
static bool is_ever_protected(const struct path_match *match)
{
    return match->rule[PATH_PROTECTED] || match->rule[PATH_GIT_CODE] ||
           match->rule[PATH_GIT_POINTER] || match->rule[PATH_TOOL_CONFIG] ||
           match->rule[PATH_GIT_WAY];
}

bool policy_may_request(const struct policy *policy, enum op op, const char *path)
{
    const struct role_rules *role = &policy->role;
    if (!role->name || path[0] != '/' || path_within(role->workspace, path) ||
        path_within(role->home, path) || strings_have(&role->expected, path))
        return false;
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (match.rule[PATH_AGENT] && !path_within(path, role->workspace))
        return false;
    /* ~/.ssh/config is no secret, but a grant for its directory would open the store. */
    return !match.rule[PATH_SYSTEM] && !match.rule[PATH_SECRET] &&
           !(op == OP_WRITE && is_ever_protected(&match)) && !is_temporary(policy, path);
}

const char *policy_lifted_by_grant(const struct policy *policy, enum op op, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (op == OP_READ)
        return match.rule[match.rule[PATH_SECRET] ? PATH_SECRET : PATH_DENY_READ];
    return match.rule[match.rule[PATH_PROTECTED] ? PATH_PROTECTED : PATH_GIT_CODE];
}
