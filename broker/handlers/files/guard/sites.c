/* What a path is to git, found by looking at each directory above it. */
#include "broker/handlers/files/guard/parts.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>

#include "common/linux/plain_open.h"
#include "common/path.h"
#include "common/scope.h"

/* The first match counts. Each covers all beneath it. */
static const struct {
    const char *pattern;
    enum site_kind kind;
} entries[] = {
    {"config", SITE_CONFIG},
    {"config.worktree", SITE_CONFIG},
    {"HEAD", SITE_HEAD},
    {"hooks/*.sample", SITE_PLAIN},
    {"hooks/*", SITE_HOOK},
    {"rebase-merge/git-rebase-todo", SITE_STEPS},
    {"sequencer/todo", SITE_STEPS},
    {"rebase-merge/strategy", SITE_OPTIONS},
    {"rebase-apply/apply-opt", SITE_OPTIONS},
    {"sequencer/opts", SITE_OPTIONS},
    {"index", SITE_INDEX},
    {"sharedindex.*", SITE_INDEX},
    {"MERGE_RR", SITE_CONFLICTS},
    {"remotes/*", SITE_FIXED},
    {"branches/*", SITE_FIXED},
};

static enum site_kind kind_of_entry(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const char *pattern = entries[i].pattern;
        size_t length = strlen(name);
        if (strncasecmp(pattern, name, length) == 0 && pattern[length] == '/')
            return SITE_WAY;
        int beneath = pattern[strlen(pattern) - 1] == '*' ? 0 : FNM_PATHNAME;
        if (fnmatch(pattern, name, beneath | FNM_CASEFOLD) == 0)
            return entries[i].kind;
    }
    return SITE_PLAIN;
}

static bool is_named(const char *path, const char *name)
{
    return strcasecmp(path_last(path), name) == 0;
}

bool guard_is_landmark(const char *path)
{
    static const char *const names[] = {".git", "commondir", "objects",
                                        "refs", "HEAD",      "worktrees"};
    struct component last = path_last_component(path ? path : "");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strlen(names[i]) == last.length && strncasecmp(names[i], last.text, last.length) == 0)
            return true;
    return false;
}

/* As lstat(), for a path of any length: git can be led there by a symlink. Returns an errno. */
static int look_for(const char *path)
{
    struct stat status;
    if (strlen(path) < PATH_MAX)
        return lstat(path, &status) == 0 ? 0 : errno;
    AUTO_FD int fd = open_plainly(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    return fd < 0 ? errno : 0;
}

bool site_has(const char *directory, const char *name, const char *arriving)
{
    AUTO_FREE char *path = path_join(directory, name);
    int before = errno;
    int error = arriving && strcasecmp(name, arriving) == 0 ? 0 : look_for(path);
    errno = !error || error == ENOENT || error == ENOTDIR ? before : error;
    return !error;
}

/* One that a worktree shares needs no HEAD, and `git init` takes in whatever a .git holds. */
bool site_is_git_directory(const char *path, const char *arriving)
{
    return is_named(path, ".git") ||
           (site_has(path, "commondir", arriving) && site_has(path, "HEAD", arriving)) ||
           (site_has(path, "objects", arriving) && site_has(path, "refs", arriving) &&
            (site_has(path, "HEAD", arriving) || site_has(path, "worktrees", arriving)));
}

void sites_forget(struct guard *guard, const char *path)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&guard->lock);
    levels_forget(&guard->levels, path);
}

void site_classify(const struct policy *policy, const char *path, struct site *site)
{
    AUTO_FREE char *parent = path_parent(path);
    /* Elsewhere it is a name like any other, and that of a package that many projects install. */
    bool is_common = is_named(path, "commondir") &&
                     (strings_have(&site->around, parent) || site_has(parent, "HEAD", NULL));
    site->kind = is_named(path, ".git") ? SITE_POINTER : is_common ? SITE_COMMON : SITE_PLAIN;
    const char *owner = site->kind ? parent : NULL;
    for (size_t i = 0; i < site->around.count && (!site->kind || site->kind == SITE_WAY); i++) {
        const char *around = site->around.items[i];
        enum site_kind kind = kind_of_entry(path + strlen(around) + 1);
        if (kind && (kind != SITE_HEAD || policy_is_own_git_directory(policy, around))) {
            site->kind = kind;
            owner = around;
        }
    }
    if (owner && policy_lifts_guard(policy, path, owner))
        site->kind = SITE_PLAIN;
    scope_replace(&site->git_directory, site->kind ? memory_copy(owner) : NULL);
}

static void apply_named(const struct policy *policy, const struct policy *named, bool is_unknown,
                        const char *path, struct site *site)
{
    static const enum site_kind kinds[] = {
        [NESTED_WAY] = SITE_WAY, [NESTED_PROGRAM] = SITE_TRACKED, [NESTED_FIXED] = SITE_FIXED};
    enum site_kind kind = is_unknown ? SITE_FIXED
                          : named    ? kinds[policy_nested_rule(policy, named, path)]
                                     : SITE_PLAIN;
    if (kind && (!site->kind || site->kind == SITE_WAY || kind == SITE_FIXED))
        site->kind = kind;
}

void site_find(struct files *files, const char *path, struct site *site)
{
    struct guard *guard = files->guard;
    const struct policy *policy = files->gate->policy;
    const char *common = policy_common_directory(policy);
    const char *own = policy_work_tree(policy);
    if (path[0] != '/' || !policy_guards(policy, path))
        return;
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&guard->lock);
    if (common && path_within(path, common) &&
        (strcasestr(path, "refs") || strcasestr(path, "HEAD")))
        branches_note(guard, policy);
    levels_find(&guard->levels, policy, path);
    struct level *const *way = guard->levels.way;
    size_t count = guard->levels.way_length;
    for (size_t i = 0; i < count; i++) {
        const struct level *level = way[i];
        if (level->is_work_tree)
            scope_replace(&site->work_tree, memory_copy(level->path));
        /* A bare repository may hold its worktrees. */
        if (own && strcmp(own, level->path) == 0)
            strings_clear(&site->around);
        if (level->is_git_directory)
            strings_add(&site->around, memory_copy(level->path));
    }
    site_classify(policy, path, site);
    for (size_t i = 0; i < count && (!site->git_directory || site->kind == SITE_WAY); i++)
        for (size_t j = 0; j < COUNT_OF(way[i]->named); j++)
            apply_named(policy, way[i]->named[j], way[i]->is_unknown, path, site);
    for (size_t i = neighbours_of(guard, policy, path);
         i-- > 0 && (!site->git_directory || site->kind == SITE_WAY);)
        apply_named(policy, guard->neighbours[i].named, false, path, site);
}

void site_clear(struct site *site)
{
    free(site->git_directory);
    free(site->work_tree);
    strings_clear(&site->around);
    *site = (struct site){0};
}

struct guard *guard_new(void)
{
    struct guard *guard = memory_new(sizeof *guard);
    pthread_mutex_init(&guard->lock, NULL);
    return guard;
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    levels_clear(&guard->levels);
    neighbours_free(guard);
    branches_free(guard->branches);
    pthread_mutex_destroy(&guard->lock);
    free(guard);
}
