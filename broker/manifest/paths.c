/* Where a rule's path leads, worked out as the policy will work it out at launch. */
#include "broker/manifest/parts.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>

#include "broker/policy/glob.h"
#include "broker/run/state.h"
#include "common/path.h"

enum {
    SYMLINKS_MAX = 40
};

bool manifest_is_path_rule(const struct rule *rule)
{
    switch (rule->kind) {
    case RULE_ALLOW_SOCKET:
        return rule->value[0] != '@';
    case RULE_ALLOW_WRITE:
    case RULE_DENY_WRITE:
    case RULE_DENY_READ:
    case RULE_ALLOW_READ:
    case RULE_PROTECT:
    case RULE_HIDE:
        return true;
    default:
        return false;
    }
}

/* `tilde` is "~" or "~user". An unknown one stays as it is, and loading the policy refuses it. */
static char *home_of(const char *tilde)
{
    const struct passwd *account = tilde[1] ? getpwnam(tilde + 1) : NULL;
    char *home = account ? memory_copy(account->pw_dir) : tilde[1] ? NULL : state_home();
    return home ? home : memory_copy(tilde);
}

static size_t pattern_length(const char *value)
{
    struct component name;
    for (const char *cursor = value; path_next(&cursor, &name);)
        if (glob_is_pattern(name))
            return strlen(name.text);
    return 0;
}

char *manifest_rule_path(const struct rule *rule, const char *current, size_t *wildcard)
{
    const char *value = rule->value;
    char *path;
    if (value[0] == '~' && !rule->literal) {
        AUTO_FREE char *tilde = memory_copy_part(value, strcspn(value, "/"));
        AUTO_FREE char *home = home_of(tilde);
        value += strlen(tilde);
        path = memory_format("%s%s", home, value);
    } else {
        path = value[0] == '/' ? memory_copy(value)
                               : path_join(rule->directory ? rule->directory : current, value);
    }
    *wildcard = strlen(path) - (rule->literal ? 0 : pattern_length(value));
    return path;
}

/* Moves `real` along `path`. */
static void follow(char **real, const char *path, unsigned *links)
{
    if (path[0] == '/')
        scope_replace(real, memory_copy("/"));
    for (struct component name; path_next(&path, &name);) {
        if (path_component_is(name, ".."))
            scope_replace(real, path_parent(*real));
        if (path_component_is(name, "..") || path_component_is(name, "."))
            continue;
        AUTO_FREE char *last = memory_copy_part(name.text, name.length);
        AUTO_FREE char *next = path_join(*real, last);
        AUTO_FREE char *target = memory_new(PATH_MAX + 1);
        if (readlink(next, target, PATH_MAX) > 0 && ++*links <= SYMLINKS_MAX)
            follow(real, target, links);
        else
            scope_replace(real, scope_take((void *)&next));
    }
}

char *manifest_resolve(const char *path)
{
    AUTO_FREE char *home = strcmp(path, "~") == 0 ? home_of(path) : NULL;
    char *real = memory_copy("/");
    unsigned links = 0;
    follow(&real, home ? home : path, &links);
    return real;
}
