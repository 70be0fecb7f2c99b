/* Absolute paths as strings. Nothing here touches the file system. */
#ifndef POSTERN_PATH_H
#define POSTERN_PATH_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum {
    SYMLINKS_MAX = 40 /* that the kernel follows in one path */
};

/* One name of a path; not NUL-terminated. */
struct component {
    const char *text;
    size_t length;
};

/* Yields the next component and moves `cursor` to the slash or NUL that follows it. */
static inline bool path_next(const char **cursor, struct component *component)
{
    const char *end = *cursor;
    while (*end == '/')
        end++;
    component->text = end;
    while (*end && *end != '/')
        end++;
    component->length = (size_t)(end - component->text);
    *cursor = end;
    return component->length > 0;
}

bool path_component_is(struct component component, const char *name);

static inline bool path_is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* Whether `path` is `root` or lies beneath it. */
bool path_within(const char *path, const char *root);
const char *path_last(const char *path);
/* The same, less any slashes at the end. It is empty, and at the end, if the path has no name. */
struct component path_last_component(const char *path);
/* These two allocate. */
char *path_join(const char *directory, const char *name);
char *path_parent(const char *path);

#endif
