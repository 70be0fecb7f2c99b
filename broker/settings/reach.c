#include "broker/settings/reach.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>

#include "broker/policy/glob.h"
#include "broker/run/state.h"
#include "common/scope.h"

enum {
    SYMLINKS_MAX = 40
};

bool reach_is_path_grant(const struct rule *rule)
{
    return rule->kind == RULE_ALLOW_WRITE || rule->kind == RULE_ALLOW_READ ||
           (rule->kind == RULE_ALLOW_SOCKET && rule->value[0] != '@');
}

/* A symlink counts even if it dangles: the run could make what it points at. */
static char *follow(const char *base, const char *path, unsigned *links)
{
    AUTO_FREE char *real = memory_copy(path[0] == '/' ? "/" : base);
    for (struct component name; real && path_next(&path, &name);) {
        if (path_component_is(name, "."))
            continue;
        AUTO_FREE char *last = memory_copy_part(name.text, name.length);
        AUTO_FREE char *next = strcmp(last, "..") == 0 ? path_parent(real) : path_join(real, last);
        char target[PATH_MAX + 1] = "";
        if (readlink(next, target, PATH_MAX) <= 0)
            scope_replace(&real, scope_take((void *)&next));
        else
            scope_replace(&real, ++*links > SYMLINKS_MAX ? NULL : follow(real, target, links));
    }
    return scope_take((void *)&real);
}

char *reach_of_path(const char *path)
{
    return follow("/", path, &(unsigned){0});
}

/* Returns the directory that `*value` starts from, and skips a leading ~ or ~user. */
static char *take_start(const struct rule *rule, const char **value)
{
    if (**value != '~')
        return memory_copy(**value == '/' ? "/" : rule->directory);
    size_t length = strcspn(*value, "/");
    AUTO_FREE char *user = memory_copy_part(*value + 1, length - 1);
    *value += length;
    if (!user[0])
        return state_home();
    const struct passwd *account = getpwnam(user);
    return account ? memory_copy(account->pw_dir) : NULL;
}

static size_t literal_length(const char *value)
{
    const char *cursor = value;
    for (struct component name; path_next(&cursor, &name);)
        if (glob_is_pattern(name))
            return (size_t)(name.text - value);
    return strlen(value);
}

char *reach_of(const struct rule *rule)
{
    const char *value = rule->value;
    AUTO_FREE char *start = strlen(value) < PATH_MAX ? take_start(rule, &value) : NULL;
    if (!start)
        return NULL;
    AUTO_FREE char *path = memory_format("%s/%.*s", start, (int)literal_length(value), value);
    return reach_of_path(path);
}
