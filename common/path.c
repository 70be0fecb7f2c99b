#include "common/path.h"

#include "common/memory.h"

bool path_component_is(struct component component, const char *name)
{
    return strncmp(component.text, name, component.length) == 0 && !name[component.length];
}

bool path_within(const char *path, const char *root)
{
    if (strcmp(root, "/") == 0)
        return path[0] == '/';
    size_t length = strlen(root);
    return strncmp(path, root, length) == 0 && (path[length] == '/' || !path[length]);
}

const char *path_last(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

struct component path_last_component(const char *path)
{
    const char *whole_end = path + strlen(path);
    const char *end = whole_end;
    while (end > path && end[-1] == '/')
        end--;
    const char *start = end;
    while (start > path && start[-1] != '/')
        start--;
    return (struct component){end > start ? start : whole_end, (size_t)(end - start)};
}

char *path_join(const char *directory, const char *name)
{
    size_t head = strcmp(directory, "/") == 0 ? 0 : strlen(directory);
    size_t tail = strlen(name) + 1;
    char *path = memory_uncleared(head + 1 + tail);
    *(char *)mempcpy(path, directory, head) = '/';
    memcpy(path + head + 1, name, tail);
    return path;
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? memory_copy_part(path, (size_t)(slash - path))
                                  : memory_copy("/");
}
