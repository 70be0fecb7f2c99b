/* A role's own grants are ordinary rules. These are the rest: who owns what lies around it, and
 * how little a role that reads only its territory is left with. */
#include "broker/policy/roles.h"

#include <string.h>

#include "broker/policy/path_insert.h"
#include "broker/policy/path_spelling.h"
#include "common/path.h"
#include "common/scope.h"

static const char SYSTEM[] = "the system";

/* The two files are often symlinks into /run. */
static const char *const system_paths[] = {
    "/usr",           "/bin",
    "/sbin",          "/lib",
    "/lib32",         "/lib64",
    "/libx32",        "/opt",
    "/etc",           "/etc/resolv.conf",
    "/etc/localtime", "/dev",
    "/proc",          "/sys",
    "/snap",          "/nix/store",
    "/gnu/store",     "/var/cache/fontconfig",
};

bool role_name_is_valid(const char *name)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
    return length > 0 && length <= 64 && !name[length] && !strchr(".-", name[0]);
}

static struct tree *owner_paths(struct policy *policy, const char *name)
{
    struct role_rules *role = &policy->role;
    for (size_t i = role->owner_count; i-- > 0;)
        if (strcmp(role->owners[i].name, name) == 0)
            return role->owners[i].paths;
    role->owners = memory_grow(role->owners, role->owner_count, sizeof *role->owners);
    role->owners[role->owner_count] =
        (struct owner){policy_keep(policy, memory_copy(name)), tree_new()};
    return role->owners[role->owner_count++].paths;
}

static char *resolve(struct policy *policy, const char *base, const char *path)
{
    return path_insert(policy, PATH_INERT, base, path, "", "", NULL);
}

static bool add_owned(struct policy *policy, const struct rule *rule, enum path_kind kind,
                      struct failure *failure)
{
    AUTO_SPELLING struct spelling path = {0};
    if (!rule->reason || !role_name_is_valid(rule->reason))
        return failure_set(failure, "it names no role");
    if (!spelling_read(rule, policy->home, &path, failure))
        return false;
    AUTO_FREE char *real = resolve(policy, rule->directory, path.literal);
    if (real)
        tree_insert(owner_paths(policy, rule->reason), kind, real, path.pattern, "");
    return true;
}

static bool add_private(struct policy *policy, const struct rule *rule, struct failure *failure)
{
    if (!add_owned(policy, rule, PATH_CLOSED, failure))
        return false;
    struct rule hidden = *rule;
    hidden.kind = RULE_HIDE;
    const char *text = policy_keep(policy, memory_format("private to role %s", rule->reason));
    return path_rules_add(policy, &hidden, text, failure);
}

/* Part of the territory, but no grant: it opens nothing that a deny rule closes. The role may have
 * put a symlink on the way, so none is followed. */
static bool add_own_private(struct policy *policy, const struct rule *rule, struct failure *failure)
{
    AUTO_SPELLING struct spelling path = {0};
    AUTO_STRINGS struct strings links = {0};
    if (!spelling_read(rule, policy->home, &path, failure))
        return false;
    policy->role.shuns_shared = true;
    AUTO_FREE char *real =
        path_insert(policy, PATH_INERT, rule->directory, path.literal, "", "", &links);
    if (real && !links.count)
        tree_insert(policy->paths, PATH_AMBIENT, real, path.pattern, "the role's private files");
    return true;
}

/* Opening a symlink is denied under its target's name, and removing it under its own. */
static bool add_expected(struct policy *policy, const struct rule *rule, struct failure *failure)
{
    struct rule exact = *rule;
    AUTO_SPELLING struct spelling path = {0};
    if (!spelling_read(&exact, policy->home, &path, failure) || path.pattern[0]) {
        spelling_clear(&path);
        path = (struct spelling){0};
        exact.literal = true;
        if (!spelling_read(&exact, policy->home, &path, failure))
            return false;
    }
    AUTO_STRINGS struct strings links = {0};
    char *real = path_insert(policy, PATH_INERT, rule->directory, path.literal, "", "", &links);
    if (!real)
        return failure_set(failure, "too many levels of symbolic links");
    strings_add(&policy->role.expected, real);
    for (size_t i = 0; i < links.count; i++)
        if (strcmp(path_last(links.items[i]), path_last(path.literal)) == 0)
            strings_add(&policy->role.expected, memory_copy(links.items[i]));
    return !strpbrk(rule->value, "*?") || access(real, F_OK) == 0 ||
           failure_set(failure, "it takes one exact path, and no pattern");
}

bool role_rules_add(struct policy *policy, const struct rule *rule, struct failure *failure)
{
    switch (rule->kind) {
    case RULE_ROLE:
        policy->role.name = policy_keep(policy, memory_copy(rule->value));
        return true;
    case RULE_READ_TERRITORY:
        policy->role.reads_territory = true;
        policy->role.shuns_shared = true;
        return true;
    case RULE_OWN_PRIVATE:
        return add_own_private(policy, rule, failure);
    case RULE_PRIVATE:
        return add_private(policy, rule, failure);
    case RULE_OWNED:
        return add_owned(policy, rule, PATH_WRITABLE, failure);
    case RULE_DISOWNED:
        return add_owned(policy, rule, PATH_DENY_WRITE, failure);
    case RULE_EXPECT_DENIED:
        return add_expected(policy, rule, failure);
    default:
        return true; /* it chooses the run's places, or routes its requests */
    }
}

void policy_add_temporary(struct policy *policy, const char *path)
{
    strings_add(&policy->role.temporary, memory_copy(path));
}

/* A project or a home is no part of the system, even under /opt or /usr. */
static void wall_in(struct policy *policy, const struct layout *layout)
{
    const char *const walled[] = {layout->workspace, layout->home, layout->account_home,
                                  "/dev/shm"};
    for (size_t i = 0; i < COUNT_OF(system_paths); i++)
        path_insert_literal(policy, PATH_AMBIENT, "/", system_paths[i], SYSTEM);
    for (size_t i = 0; i < COUNT_OF(walled); i++)
        if (walled[i])
            path_insert_literal(policy, PATH_FOREIGN, "/", walled[i], "");
}

void role_rules_seal(struct policy *policy, const struct layout *layout)
{
    struct role_rules *role = &policy->role;
    if (!role->name && !role->reads_territory)
        return;
    char *home = resolve(policy, "/", layout->home);
    role->home = policy_keep(policy, home ? home : memory_copy(layout->home));
    role->workspace = policy_keep(policy, memory_copy(layout->workspace));
    char *shared = resolve(policy, "/", "/tmp");
    if (shared)
        strings_add(&role->temporary, shared);
    if (role->reads_territory)
        wall_in(policy, layout);
}

void role_rules_clear(struct role_rules *role)
{
    for (size_t i = 0; i < role->owner_count; i++)
        tree_free(role->owners[i].paths);
    free(role->owners);
    strings_clear(&role->expected);
    strings_clear(&role->temporary);
}

/* ---- Asking ---- */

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
        path_within(role->home, path))
        return false;
    for (size_t i = 0; i < role->expected.count; i++)
        if (strcmp(role->expected.items[i], path) == 0)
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
