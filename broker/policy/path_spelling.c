#include "broker/policy/path_spelling.h"

#include <limits.h>
#include <pwd.h>
#include <string.h>

#include "broker/policy/glob.h"
#include "common/scope.h"

void spelling_clear(struct spelling *spelling)
{
    free(spelling->literal);
    free(spelling->pattern);
}

/* Returns the home that a leading ~ or ~user stands for ("" if there is none), and skips it. */
static const char *take_home(const char *own_home, const char **value, struct failure *failure)
{
    if (**value != '~')
        return "";
    size_t length = strcspn(*value, "/");
    AUTO_FREE char *user = memory_copy_part(*value + 1, length - 1);
    *value += length;
    if (!user[0] && !own_home)
        failure_set(failure, "there is no home directory");
    if (!user[0])
        return own_home;
    const struct passwd *account = getpwnam(user);
    if (!account)
        failure_set(failure, "there is no user named %s (write ./~%s for a file)", user, user);
    return account ? account->pw_dir : NULL;
}

char *spelling_with_home(const char *word, const char *home)
{
    const char *rest = word;
    home = take_home(home, &rest, &(struct failure){0});
    return home ? memory_format("%s%s", home, rest) : memory_copy(word);
}

char *spelling_absolute(const char *word, const char *home, const char *directory)
{
    AUTO_FREE char *path = spelling_with_home(word, home);
    return path[0] == '/' ? scope_take((void *)&path) : path_join(directory, path);
}

/* Drops `.` and the `**` that say nothing: a doubled one, or one at the end. */
static bool tidy_pattern(const char *cursor, char **pattern, struct failure *failure)
{
    struct component name;
    bool any_depth = false;
    *pattern = memory_copy("");
    while (path_next(&cursor, &name)) {
        if (path_component_is(name, ".."))
            return failure_set(failure, "'..' cannot follow a wildcard");
        if (!glob_is_valid(name))
            return failure_set(failure,
                               "a '[' is unclosed or names a class (write [[] for a bracket)");
        if (path_component_is(name, "**")) {
            any_depth = true;
        } else if (!path_component_is(name, ".")) {
            scope_replace(pattern, memory_format("%s%s/%.*s", *pattern, any_depth ? "/**" : "",
                                                 (int)name.length, name.text));
            any_depth = false;
        }
    }
    return true;
}

bool spelling_read(const struct rule *rule, const char *home, struct spelling *spelling,
                   struct failure *failure)
{
    const char *value = rule->value;
    if (strlen(value) >= PATH_MAX)
        return failure_set(failure, "the path is too long");
    home = rule->literal ? "" : take_home(home, &value, failure);
    if (!home)
        return false;

    const char *cursor = value;
    const char *wildcard = NULL;
    for (struct component name; path_next(&cursor, &name);) {
        if (name.length > NAME_MAX)
            return failure_set(failure, "a name in the path is too long");
        if (!wildcard && !rule->literal && glob_is_pattern(name))
            wildcard = name.text;
    }
    if (!wildcard)
        wildcard = cursor;
    spelling->literal = memory_format("%s%.*s", home, (int)(wildcard - value), value);
    return tidy_pattern(wildcard, &spelling->pattern, failure);
}
