/* What a run has made is its own to change. These put the questions to its facts. */
#include "broker/policy/decide_paths.h"

#include <string.h>

#include "common/path.h"
#include "common/scope.h"

static enum presence presence_of(const struct facts *facts, const char *path, size_t length,
                                 const char *suffix)
{
    AUTO_FREE char *name = memory_format("%.*s%s", (int)length, path, suffix);
    return facts->presence(facts->context, name);
}

/* The length of the prefix that a git rule's match belongs to: the last `.git`, or the linked
 * worktree's directory in it. 0 if there is neither. */
static size_t git_owner_length(const char *path, size_t length)
{
    static const char worktrees[] = "/worktrees/";
    size_t owner = 0;
    struct component name;
    for (const char *cursor = path; cursor < path + length && path_next(&cursor, &name);)
        if (path_component_is(name, ".git"))
            owner = (size_t)(cursor - path);
    if (owner && strncmp(path + owner, worktrees, sizeof worktrees - 1) == 0) {
        owner += sizeof worktrees - 1;
        owner += strcspn(path + owner, "/");
    }
    return owner;
}

bool made_is_repository(const char *path)
{
    size_t length = strlen(path);
    return git_owner_length(path, length) == length;
}

static bool lies_in_own_repository(const struct facts *facts, const char *path, size_t length)
{
    while (length-- > 0) {
        enum presence git =
            path[length] == '/' ? presence_of(facts, path, length, "/.git") : PRESENCE_ABSENT;
        if (git != PRESENCE_ABSENT)
            return git == PRESENCE_OWN;
    }
    return false;
}

/* A submodule's branch may be called "config" or "hooks". */
static bool names_a_ref(const char *path, size_t length)
{
    static const char *const stores[] = {"/refs/heads/", "/refs/remotes/", "/refs/tags/"};
    for (size_t i = 0; i < COUNT_OF(stores); i++)
        if (strncmp(path, "/modules/", 9) == 0 &&
            memmem(path + 9, length - 9, stores[i], strlen(stores[i])))
            return true;
    return false;
}

bool made_exempts(const void *context, enum path_kind kind, const char *path, size_t length)
{
    const struct facts *facts = context;
    if (kind != PATH_TOOL_CONFIG) {
        size_t owner = git_owner_length(path, length);
        if (kind == PATH_GIT_CODE && names_a_ref(path + owner, length - owner))
            return true;
        return owner && presence_of(facts, path, owner, "") != PRESENCE_FOREIGN;
    }
    enum presence presence = presence_of(facts, path, length, "");
    return presence == PRESENCE_OWN ||
           (presence == PRESENCE_ABSENT && lies_in_own_repository(facts, path, length));
}

bool made_beneath(const struct path_match *match, enum path_kind kind, const struct facts *facts,
                  const struct question *question)
{
    unsigned depth = match->depth[kind] + 1;
    if (!match->rule[kind] || match->path_depth < depth)
        return false;
    const char *cursor = question->path;
    struct component name;
    while (depth-- > 0)
        path_next(&cursor, &name);
    enum presence presence =
        presence_of(facts, question->path, (size_t)(cursor - question->path), "");
    return *cursor ? presence == PRESENCE_OWN : presence != PRESENCE_FOREIGN && !question->nameless;
}
