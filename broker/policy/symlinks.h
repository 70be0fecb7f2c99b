/* Like realpath(), but the end of the path need not exist. A symlink counts even if it dangles: a
 * run could make what it points at. */
#ifndef POSTERN_POLICY_SYMLINKS_H
#define POSTERN_POLICY_SYMLINKS_H

#include "common/memory.h"
#include "common/path.h"

/* `base` is a real path, and `path` is absolute or starts from it. `links`, unless NULL, gets each
 * symlink on the way, by its name in its real directory. Allocated; NULL for a loop. */
char *symlinks_resolve(const char *base, const char *path, struct strings *links);

/* The steps of a resolution, for a caller that acts on each. */
struct symlink_walk {
    void *context;
    /* As symlinks_read() for `path`, which is in a real directory. `rest` is still to come. */
    char *(*enter)(void *context, const char *path, const char *rest);
    /* Before a `..` in the real `directory`. May be NULL. */
    void (*leave)(void *context, const char *directory);
};

char *symlinks_walk(const char *base, const char *path, struct symlink_walk walk);
/* One symlink's target. Allocated; NULL with errno. */
char *symlinks_read(const char *path);

#endif
