#include "broker/handlers/files/guard/levels.h"

#include <string.h>

#include "broker/handlers/files/guard/parts.h"
#include "broker/policy/git_named.h"
#include "common/clock.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    LIFE_MS = 200,       /* after which they show what was changed from outside */
    DEPTH_PER_LIFE = 32, /* deeper ones cost more to find again, and last longer */
    OFF_THE_WAY_MAX = 2048,
};

static struct level level_of(const struct policy *policy, const char *path, size_t length)
{
    struct level level = {.path = memory_copy_part(path, length)};
    const char *own = policy_work_tree(policy);
    errno = 0;
    level.is_git_directory = site_is_git_directory(level.path, NULL);
    level.is_work_tree = site_has(level.path, ".git", NULL);
    level.is_unknown = errno != 0;
    AUTO_FREE char *dot_git = level.is_work_tree ? path_join(level.path, ".git") : NULL;
    level.is_unknown |= dot_git && access(dot_git, R_OK) != 0 && errno == EACCES;
    /* Whoever receives a push runs in the git directory, and finds relative paths from there. */
    if (level.is_git_directory)
        level.named[0] = policy_of_nested(policy, level.path, level.path);
    if (level.is_work_tree && !(own && strcmp(own, level.path) == 0)) {
        AUTO_FREE char *git_directory = git_directory_of(level.path);
        level.named[1] = policy_of_nested(policy, git_directory, level.path);
    }
    if (level.is_work_tree)
        level.named[2] = policy_of_modules(policy, own && strcmp(own, level.path) == 0
                                                       ? policy_common_directory(policy)
                                                       : dot_git);
    for (size_t i = 0; i < COUNT_OF(level.named); i++)
        level.is_unknown |= level.named[i] && !policy_nested_is_known(level.named[i]);
    return level;
}

static struct level *add(struct levels *levels, struct level *above, struct level found)
{
    struct level *level = memcpy(memory_uncleared(sizeof found), &found, sizeof found);
    level->above = above;
    level->depth = above ? above->depth + 1 : 1;
    HASH_ADD_KEYPTR(hh, levels->known, level->path, strlen(level->path), level);
    return level;
}

static struct level *recall(const struct levels *levels, const char *path, size_t length)
{
    struct level *level;
    HASH_FIND(hh, levels->known, path, length, level);
    return level;
}

static void drop(struct levels *levels, struct level *first)
{
    for (struct level *level = first; level; level = level->hh.next)
        level->is_stale = level == first || (level->above && level->above->is_stale);
    for (struct level *level = first, *next; level; level = next) {
        next = level->hh.next;
        if (!level->is_stale)
            continue;
        HASH_DEL(levels->known, level);
        for (size_t i = 0; i < COUNT_OF(level->named); i++)
            policy_free(level->named[i]);
        free(level->path);
        free(level);
    }
}

void levels_forget(struct levels *levels, const char *path)
{
    struct level *level = recall(levels, path, strlen(path));
    if (level)
        drop(levels, level);
    while (!path[1] && levels->known)
        drop(levels, levels->known);
}

void levels_clear(struct levels *levels)
{
    levels_forget(levels, "/");
    free(levels->way);
}

/* The deepest that is known above `path`, with no doubt about it or any above it. */
static struct level *find_start(struct levels *levels, const char *path)
{
    struct level *start = NULL;
    for (size_t length = strlen(path); !start && length-- > 1;)
        start = path[length] == '/' ? recall(levels, path, length) : NULL;
    struct level *doubtful = NULL;
    for (struct level *level = start; level; level = level->above)
        doubtful = level->is_unknown ? level : doubtful;
    if (!doubtful)
        return start;
    start = doubtful->above;
    drop(levels, doubtful);
    return start;
}

void levels_find(struct levels *levels, const struct policy *policy, const char *path)
{
    uint64_t now = clock_ms();
    if (now - levels->since > LIFE_MS * (1 + levels->way_length / DEPTH_PER_LIFE) ||
        HASH_COUNT(levels->known) > levels->way_length + OFF_THE_WAY_MAX) {
        levels_forget(levels, "/");
        levels->since = now;
    }
    struct level *level = find_start(levels, path);
    for (const char *end = path + (level ? strlen(level->path) : 0);
         end[0] && (end = strchr(end + 1, '/'));)
        level = add(levels, level, level_of(policy, path, (size_t)(end - path)));

    levels->way_length = level ? level->depth : 0;
    while (levels->way_room < levels->way_length)
        levels->way = memory_grow(levels->way, levels->way_room++, sizeof(struct level *));
    for (; level; level = level->above)
        levels->way[level->depth - 1] = level;
}
