/* Decisions are taken on real paths, so a rule is entered under what its name resolves to at
 * launch. A deny rule is also entered under each symlink on the way there, which is what stops the
 * run from changing them, and under the target of each symlink that its pattern matches. */
#include "broker/policy/path_insert.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/policy/glob.h"
#include "broker/policy/symlinks.h"
#include "common/hash.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    FOLLOWED_MAX = 100000, /* symlinks that one pattern leads through */
};

struct insertion {
    struct policy *policy;
    enum path_kind kind;
    const char *text;
    struct strings *links;
    unsigned nesting;
    unsigned followed;
    const char *pattern; /* these two are about the latest path to be resolved */
    bool missing;
};

static char *insert(struct insertion *insertion, const char *base, const char *literal,
                    const char *pattern);

/* A grant under a symlink's own name would let the run replace that symlink. */
static bool wants_aliases(enum path_kind kind)
{
    return tree_kind_denies(kind) || kind == PATH_NAMED || kind == PATH_NAMED_READ ||
           kind == PATH_ALLOW_READ || kind == PATH_NOT_SECRET;
}

static void leave_directory(void *context, const char *directory)
{
    struct insertion *insertion = context;
    /* Swapping the directory before a `..` for a symlink would change where the rule leads. */
    if (tree_kind_denies(insertion->kind))
        tree_insert(insertion->policy->paths, PATH_ANCHOR, directory, "..", insertion->text);
    insertion->missing = false;
}

static void pass_link(const struct insertion *insertion, const char *link, const char *rest)
{
    if (insertion->links)
        strings_add(insertion->links, memory_copy(link));
    if (!wants_aliases(insertion->kind))
        return;
    AUTO_FREE char *alias = memory_format("%s%s", link, rest);
    tree_insert(insertion->policy->paths, insertion->kind, alias, insertion->pattern,
                insertion->text);
}

/* Rule after rule starts with the same few directories. */
struct known_path {
    UT_hash_handle hh;
    bool missing; /* or else it is no symlink */
    char path[];
};

static void remember(struct policy *policy, const char *path, bool missing)
{
    size_t length = strlen(path);
    struct known_path *known = memory_new(sizeof *known + length + 1);
    known->missing = missing;
    memcpy(known->path, path, length + 1);
    HASH_ADD(hh, policy->known_paths, path, length, known);
}

void path_forget_known(struct policy *policy)
{
    struct known_path *known = policy->known_paths;
    HASH_CLEAR(hh, policy->known_paths);
    for (struct known_path *next; known; known = next) {
        next = known->hh.next;
        free(known);
    }
}

static const struct known_path *recall(const struct policy *policy, const char *path)
{
    struct known_path *known;
    HASH_FIND_STR(policy->known_paths, path, known);
    return known;
}

/* Unlike a name that is too long, a path that is too deep can exist, and symlinks can lead the
 * kernel through it. */
static void note_obstacle(struct policy *policy, const char *path, int error)
{
    AUTO_FREE char *directory = path_parent(path);
    bool is_too_deep = strlen(path) >= PATH_MAX && strlen(path) - strlen(directory) <= NAME_MAX + 1;
    policy_note_obstacle(policy, directory, is_too_deep ? EOVERFLOW : error);
}

static char *enter_name(void *context, const char *path, const char *rest)
{
    struct insertion *insertion = context;
    struct policy *policy = insertion->policy;
    const struct known_path *known = insertion->missing ? NULL : recall(policy, path);
    insertion->missing |= known && known->missing;
    if (insertion->missing || known)
        return NULL;
    char *target = symlinks_read(path);
    if (target) {
        pass_link(insertion, path, rest);
        return target;
    }
    int error = errno;
    insertion->missing = error != EINVAL;
    if (error == EINVAL || error == ENOENT)
        remember(policy, path, error == ENOENT);
    else if (tree_kind_denies(insertion->kind))
        note_obstacle(policy, path, error);
    return NULL;
}

/* Most of what the profiles name lies in the directory of a tool that is not installed. */
static bool starts_nowhere(const struct policy *policy, const char *base, const char *path)
{
    const struct known_path *known = path[0] == '/' ? NULL : recall(policy, base);
    return known && known->missing;
}

static DIR *open_directory(struct policy *policy, const char *path)
{
    if (path_within(path, "/proc") || path_within(path, "/sys"))
        return NULL;
    DIR *directory = opendir(path);
    if (!directory)
        policy_note_obstacle(policy, path, errno);
    return directory;
}

static unsigned char entry_type(DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (path_is_dots(entry->d_name))
        return DT_UNKNOWN;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return DT_UNKNOWN;
    return IFTODT(status.st_mode);
}

static void gather_links(struct policy *policy, const char *path, struct strings *links)
{
    AUTO_DIR DIR *directory = strlen(path) < PATH_MAX ? open_directory(policy, path) : NULL;
    const struct dirent *entry;
    while (directory && (entry = readdir(directory))) {
        unsigned char type = entry_type(directory, entry);
        AUTO_FREE char *child =
            type == DT_LNK || type == DT_DIR ? path_join(path, entry->d_name) : NULL;
        if (type == DT_LNK)
            strings_add(links, scope_take((void *)&child));
        else if (type == DT_DIR)
            gather_links(policy, child, links);
    }
}

/* A tree is walked once, however many `**` rules start there. */
static const struct strings *links_under(struct policy *policy, const char *root)
{
    for (struct link_census *census = policy->censuses; census; census = census->next)
        if (strcmp(census->root, root) == 0)
            return &census->links;
    struct link_census *census = memory_new(sizeof *census);
    census->next = policy->censuses;
    census->root = policy_keep(policy, memory_copy(root));
    gather_links(policy, root, &census->links);
    policy->censuses = census;
    return &census->links;
}

static void follow(struct insertion *insertion, const char *link, const char *pattern)
{
    if (insertion->followed++ < FOLLOWED_MAX)
        free(insert(insertion, "/", link, pattern));
    else
        policy_note_obstacle(insertion->policy, link, ELOOP);
}

/* `path` is what is left of `link`'s name. A `**` does not itself lead through a symlink. */
static void follow_if_matched(struct insertion *insertion, const char *link, const char *path,
                              const char *pattern)
{
    struct component name;
    struct component wanted;
    const char *deeper = path;
    const char *rest = pattern;
    if (!path_next(&deeper, &name) || !path_next(&rest, &wanted))
        return;
    if (path_component_is(wanted, "**")) {
        follow_if_matched(insertion, link, path, rest);
        follow_if_matched(insertion, link, deeper, pattern);
    } else if (glob_matches(wanted, name)) {
        if (*deeper)
            follow_if_matched(insertion, link, deeper, rest);
        else
            follow(insertion, link, rest);
    }
}

/* Enters the rule again for each symlink that the pattern matches or leads through. */
static void search_links(struct insertion *insertion, const char *real, const char *pattern)
{
    const char *rest = pattern;
    struct component wanted;
    if (!path_next(&rest, &wanted))
        return;
    if (path_component_is(wanted, "**")) {
        const struct strings *links = links_under(insertion->policy, real);
        for (size_t i = 0; i < links->count; i++)
            follow_if_matched(insertion, links->items[i], links->items[i] + strlen(real), pattern);
        return;
    }
    AUTO_DIR DIR *directory = open_directory(insertion->policy, real);
    const struct dirent *entry;
    while (directory && (entry = readdir(directory))) {
        unsigned char type = entry_type(directory, entry);
        if ((type != DT_LNK && type != DT_DIR) ||
            !glob_matches(wanted, (struct component){entry->d_name, strlen(entry->d_name)}))
            continue;
        AUTO_FREE char *child = path_join(real, entry->d_name);
        (type == DT_LNK ? follow : search_links)(insertion, child, rest);
    }
}

static char *insert(struct insertion *insertion, const char *base, const char *literal,
                    const char *pattern)
{
    insertion->pattern = pattern;
    insertion->missing = starts_nowhere(insertion->policy, base, literal);
    char *real =
        symlinks_walk(base, literal, (struct symlink_walk){insertion, enter_name, leave_directory});
    if (!real)
        return NULL;
    tree_insert(insertion->policy->paths, insertion->kind, real, pattern, insertion->text);
    if (insertion->kind == PATH_DENY_WRITE && insertion->policy->observed)
        tree_insert(insertion->policy->paths, PATH_FIRM, real, pattern, insertion->text);
    if (tree_kind_denies(insertion->kind) && !insertion->missing &&
        insertion->nesting < SYMLINKS_MAX) {
        insertion->nesting++;
        search_links(insertion, real, pattern);
        insertion->nesting--;
    }
    return real;
}

char *path_insert(struct policy *policy, enum path_kind kind, const char *base, const char *literal,
                  const char *pattern, const char *text, struct strings *links)
{
    struct insertion insertion = {.policy = policy, .kind = kind, .text = text, .links = links};
    return insert(&insertion, base, literal, pattern);
}

/* A kind that neither denies nor wants aliases makes the walk enter nothing. */
char *path_find(struct policy *policy, const char *base, const char *path, struct strings *links)
{
    struct insertion looking = {.policy = policy, .kind = PATH_OPENED, .links = links};
    if (path[0] && starts_nowhere(policy, base, path))
        return NULL;
    AUTO_FREE char *real =
        symlinks_walk(base, path, (struct symlink_walk){&looking, enter_name, NULL});
    return looking.missing ? NULL : scope_take((void *)&real);
}

char *path_resolve(struct policy *policy, const char *base, const char *path, struct strings *links)
{
    struct insertion looking = {.policy = policy,
                                .kind = PATH_OPENED,
                                .links = links,
                                .missing = starts_nowhere(policy, base, path)};
    char *real =
        symlinks_walk(base, path, (struct symlink_walk){&looking, enter_name, leave_directory});
    if (real && looking.missing && !recall(policy, real) && access(real, F_OK) != 0 &&
        errno == ENOENT)
        remember(policy, real, true);
    return real;
}

void path_insert_literal(struct policy *policy, enum path_kind kind, const char *base,
                         const char *literal, const char *text)
{
    free(path_insert(policy, kind, base, literal, "", text, NULL));
}

void path_insert_with_links(struct policy *policy, enum path_kind kind, const char *base,
                            const char *literal, const char *text)
{
    struct insertion insertion = {.policy = policy, .kind = kind, .text = text};
    AUTO_FREE char *real = insert(&insertion, base, literal, "");
    AUTO_DIR DIR *directory = real && !insertion.missing ? open_directory(policy, real) : NULL;
    const struct dirent *entry;
    while (directory && (entry = readdir(directory))) {
        if (entry_type(directory, entry) != DT_LNK)
            continue;
        AUTO_FREE char *link = path_join(real, entry->d_name);
        struct path_match match;
        tree_match(policy->paths, link, NULL, &match);
        if (kind != PATH_SECRET || !match.rule[PATH_NOT_SECRET])
            path_insert_literal(policy, kind, real, entry->d_name, text);
    }
}
