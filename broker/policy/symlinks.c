#include "broker/policy/symlinks.h"

#include <limits.h>

#include "common/path.h"
#include "common/scope.h"

char *symlinks_read(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : memory_copy_part(target, (size_t)length);
}

char *symlinks_walk(const char *base, const char *path, struct symlink_walk walk)
{
    AUTO_FREE char *real = memory_copy(path[0] == '/' ? "/" : base);
    AUTO_FREE char *pending = NULL;
    struct component name;
    for (unsigned links = 0; path_next(&path, &name);) {
        if (path_component_is(name, "."))
            continue;
        if (path_component_is(name, "..")) {
            if (walk.leave)
                walk.leave(walk.context, real);
            scope_replace(&real, path_parent(real));
            continue;
        }
        AUTO_FREE char *last = memory_copy_part(name.text, name.length);
        AUTO_FREE char *next = path_join(real, last);
        AUTO_FREE char *target = walk.enter(walk.context, real, next, path);
        if (!target) {
            scope_replace(&real, scope_take((void *)&next));
            continue;
        }
        if (++links > SYMLINKS_MAX)
            return NULL;
        if (target[0] == '/')
            scope_replace(&real, memory_copy("/"));
        scope_replace(&pending, memory_format("%s%s", target, path));
        path = pending;
    }
    return scope_take((void *)&real);
}

static char *collect(void *links, const char *directory, const char *path, const char *rest)
{
    (void)directory;
    (void)rest;
    char *target = symlinks_read(path);
    if (target && links)
        strings_add(links, memory_copy(path));
    return target;
}

char *symlinks_resolve(const char *base, const char *path, struct strings *links)
{
    return symlinks_walk(base, path, (struct symlink_walk){.context = links, .enter = collect});
}
