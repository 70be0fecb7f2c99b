#include "broker/policy/symlinks.h"

#include <limits.h>

#include "common/buffer.h"
#include "common/path.h"
#include "common/scope.h"

char *symlinks_read(const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : memory_copy_part(target, (size_t)length);
}

static void cut_to(struct buffer *real, size_t length)
{
    real->length = length;
    real->bytes[length] = '\0';
}

char *symlinks_walk(const char *base, const char *path, struct symlink_walk walk)
{
    AUTO_BUFFER struct buffer real = {0};
    AUTO_FREE char *pending = NULL;
    struct component name;
    buffer_add(&real, path[0] == '/' ? "/" : base);
    for (unsigned links = 0; path_next(&path, &name);) {
        if (path_component_is(name, "."))
            continue;
        if (path_component_is(name, "..")) {
            if (walk.leave)
                walk.leave(walk.context, real.bytes);
            size_t above = (size_t)(path_last(real.bytes) - real.bytes);
            cut_to(&real, above > 1 ? above - 1 : 1);
            continue;
        }
        size_t directory = real.length;
        buffer_add(&real, directory > 1 ? "/" : "");
        buffer_add_bytes(&real, name.text, name.length);
        AUTO_FREE char *target = walk.enter(walk.context, real.bytes, path);
        if (!target)
            continue;
        if (++links > SYMLINKS_MAX)
            return NULL;
        cut_to(&real, target[0] == '/' ? 1 : directory);
        scope_replace(&pending, memory_format("%s%s", target, path));
        path = pending;
    }
    return memory_copy(real.bytes);
}

static char *collect(void *links, const char *path, const char *rest)
{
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
