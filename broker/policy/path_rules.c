/* Loading path rules. Decisions are taken on real paths, so a rule is entered under what its name
 * resolves to at launch. A deny rule is also entered under each symlink on the way there, which is
 * what stops the run from changing them. */
#include "broker/policy/model.h"

#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/policy/glob.h"
#include "common/scope.h"

enum {
    SYMLINKS_MAX = 40,
    SEARCH_ENTRIES_MAX = 250000, /* looked at for symlinks that one pattern matches */
};

struct insertion {
    struct policy *policy;
    enum path_kind kind;
    const char *text;
    unsigned nesting;
    unsigned long entries_seen;
    bool missing; /* the latest path to be resolved does not exist */
};

static char *insert(struct insertion *insertion, const char *base, const char *literal,
                    const char *pattern);

/* A grant under a symlink's own name would let the run replace that symlink. */
static bool wants_aliases(enum path_kind kind)
{
    return tree_kind_denies(kind) || kind == PATH_NAMED || kind == PATH_ALLOW_READ ||
           kind == PATH_NOT_SECRET;
}

static void leave_directory(const struct insertion *insertion, char **real)
{
    /* Swapping the directory before a `..` for a symlink would change where the rule leads. */
    if (tree_kind_denies(insertion->kind))
        tree_insert(insertion->policy->paths, PATH_ANCHOR, *real, "..", insertion->text);
    scope_replace(real, path_parent(*real));
}

static void enter_alias(const struct insertion *insertion, const char *link, const char *rest,
                        const char *pattern)
{
    if (!wants_aliases(insertion->kind))
        return;
    AUTO_FREE char *alias = memory_format("%s%s", link, rest);
    tree_insert(insertion->policy->paths, insertion->kind, alias, pattern, insertion->text);
}

/* Like realpath(), but the end of the path need not exist. */
static char *resolve(struct insertion *insertion, const char *base, const char *literal,
                     const char *pattern)
{
    AUTO_FREE char *real = memory_copy(literal[0] == '/' ? "/" : base);
    AUTO_FREE char *pending = memory_copy(literal);
    const char *cursor = pending;
    struct component name;
    insertion->missing = false;
    for (unsigned links = 0; path_next(&cursor, &name);) {
        if (path_component_is(name, "."))
            continue;
        if (path_component_is(name, "..")) {
            leave_directory(insertion, &real);
            insertion->missing = false;
            continue;
        }
        AUTO_FREE char *last = memory_copy_part(name.text, name.length);
        AUTO_FREE char *next = path_join(real, last);
        char target[PATH_MAX];
        ssize_t length = insertion->missing ? 0 : readlink(next, target, sizeof target);
        if (length <= 0) {
            insertion->missing |= length < 0 && errno == ENOENT;
            scope_replace(&real, scope_take(&next));
            continue;
        }
        enter_alias(insertion, next, cursor, pattern);
        if (++links > SYMLINKS_MAX)
            return NULL;
        if (target[0] == '/')
            scope_replace(&real, memory_copy("/"));
        scope_replace(&pending, memory_format("%.*s%s", (int)length, target, cursor));
        cursor = pending;
    }
    return scope_take(&real);
}

static unsigned char entry_type(DIR *directory, const struct dirent *entry)
{
    struct stat status;
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
        return DT_UNKNOWN;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    if (fstatat(dirfd(directory), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return DT_UNKNOWN;
    return IFTODT(status.st_mode);
}

/* Enters the rule again for each symlink that the pattern matches or leads through. */
static void search_links(struct insertion *insertion, const char *real, const char *pattern)
{
    const char *rest = pattern;
    struct component wanted;
    if (!path_next(&rest, &wanted) || path_within(real, "/proc") || path_within(real, "/sys"))
        return;
    bool any_depth = path_component_is(wanted, "**");
    if (any_depth && !path_next(&rest, &wanted))
        return;

    AUTO_DIR DIR *directory = opendir(real);
    const struct dirent *entry;
    while (directory && insertion->entries_seen++ < SEARCH_ENTRIES_MAX &&
           (entry = readdir(directory))) {
        unsigned char type = entry_type(directory, entry);
        if (type != DT_LNK && type != DT_DIR)
            continue;
        bool matches =
            glob_matches(wanted, (struct component){entry->d_name, strlen(entry->d_name)});
        AUTO_FREE char *child = path_join(real, entry->d_name);
        if (type == DT_LNK && matches)
            free(insert(insertion, real, entry->d_name, rest));
        if (type == DT_DIR && matches)
            search_links(insertion, child, rest);
        if (type == DT_DIR && any_depth)
            search_links(insertion, child, pattern);
    }
}

static char *insert(struct insertion *insertion, const char *base, const char *literal,
                    const char *pattern)
{
    char *real = resolve(insertion, base, literal, pattern);
    if (!real)
        return NULL;
    tree_insert(insertion->policy->paths, insertion->kind, real, pattern, insertion->text);
    if (tree_kind_denies(insertion->kind) && insertion->nesting < SYMLINKS_MAX) {
        insertion->nesting++;
        search_links(insertion, real, pattern);
        insertion->nesting--;
    }
    return real;
}

char *path_rules_insert(struct policy *policy, enum path_kind kind, const char *base,
                        const char *literal, const char *pattern, const char *text)
{
    struct insertion insertion = {.policy = policy, .kind = kind, .text = text};
    return insert(&insertion, base, literal, pattern);
}

void path_rules_insert_literal(struct policy *policy, enum path_kind kind, const char *base,
                               const char *literal, const char *text)
{
    free(path_rules_insert(policy, kind, base, literal, "", text));
}

void path_rules_insert_with_links(struct policy *policy, enum path_kind kind, const char *base,
                                  const char *literal, const char *text)
{
    struct insertion insertion = {.policy = policy, .kind = kind, .text = text};
    AUTO_FREE char *real = insert(&insertion, base, literal, "");
    AUTO_DIR DIR *directory = real && !insertion.missing ? opendir(real) : NULL;
    const struct dirent *entry;
    while (directory && (entry = readdir(directory))) {
        if (entry_type(directory, entry) != DT_LNK)
            continue;
        AUTO_FREE char *link = path_join(real, entry->d_name);
        struct path_match match;
        tree_match(policy->paths, link, NULL, &match);
        if (kind != PATH_SECRET || !match.rule[PATH_NOT_SECRET])
            path_rules_insert_literal(policy, kind, real, entry->d_name, text);
    }
}

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Notes the existing directory that holds whatever a write rule covers. */
static void note_root(struct policy *policy, const char *real, bool literal, const char *text)
{
    AUTO_FREE char *root = memory_copy(real);
    while (strcmp(root, "/") != 0 && !is_directory(root))
        scope_replace(&root, path_parent(root));

    bool whole = strcmp(root, real) == 0;
    if (whole && literal)
        tree_insert(policy->paths, PATH_ROOT, real, "", text);
    if (whole || access(real, F_OK) != 0)
        strings_add(&policy->growing_roots, memory_copy(root));
    strings_add(&policy->write_roots, scope_take(&root));
}

void path_rules_add_root(struct policy *policy, const char *real_path, const char *text)
{
    tree_insert(policy->paths, PATH_WRITABLE, real_path, "", text);
    note_root(policy, real_path, true, text);
}

/* A path as written, cut where its first wildcard component starts. */
struct spelling {
    char *literal;
    char *pattern;
};

static void spelling_clear(struct spelling *spelling)
{
    free(spelling->literal);
    free(spelling->pattern);
}

/* Returns the home that a leading ~ or ~user stands for ("" if there is none), and skips it. */
static const char *take_home(const struct policy *policy, const char **value,
                             struct failure *failure)
{
    if (**value != '~')
        return "";
    size_t length = strcspn(*value, "/");
    AUTO_FREE char *user = memory_copy_part(*value + 1, length - 1);
    *value += length;
    if (!user[0])
        return policy->home;
    const struct passwd *account = getpwnam(user);
    if (!account)
        failure_set(failure, "there is no user named %s (write ./~%s for a file)", user, user);
    return account ? account->pw_dir : NULL;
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

static bool spell(const struct policy *policy, const char *value, struct spelling *spelling,
                  struct failure *failure)
{
    if (strlen(value) >= PATH_MAX)
        return failure_set(failure, "the path is too long");
    const char *home = take_home(policy, &value, failure);
    if (!home)
        return false;

    const char *cursor = value;
    const char *wildcard = NULL;
    for (struct component name; path_next(&cursor, &name);) {
        if (name.length > NAME_MAX)
            return failure_set(failure, "a name in the path is too long");
        if (!wildcard && glob_is_pattern(name))
            wildcard = name.text;
    }
    if (!wildcard)
        wildcard = cursor;
    spelling->literal = memory_format("%s%.*s", home, (int)(wildcard - value), value);
    return tidy_pattern(wildcard, &spelling->pattern, failure);
}

bool path_rules_add(struct policy *policy, const struct rule *rule, const char *text,
                    struct failure *failure)
{
    static const enum path_kind kinds[] = {
        [RULE_ALLOW_WRITE] = PATH_WRITABLE, [RULE_DENY_WRITE] = PATH_DENY_WRITE,
        [RULE_DENY_READ] = PATH_DENY_READ,  [RULE_ALLOW_READ] = PATH_ALLOW_READ,
        [RULE_ALLOW_SOCKET] = PATH_SOCKET,
    };
    enum path_kind kind = kinds[rule->kind];
    if (kind == PATH_SOCKET && rule->value[0] == '@') {
        strings_add(&policy->abstract_sockets, memory_copy(rule->value));
        return true;
    }

    __attribute__((cleanup(spelling_clear))) struct spelling path = {0};
    if (!spell(policy, rule->value, &path, failure))
        return false;
    AUTO_FREE char *real =
        path_rules_insert(policy, kind, rule->directory, path.literal, path.pattern, text);
    if (!real)
        return failure_set(failure, "too many levels of symbolic links");

    if (kind == PATH_WRITABLE)
        note_root(policy, real, !path.pattern[0], text);
    if (kind == PATH_WRITABLE && !path.pattern[0])
        path_rules_insert_literal(policy, PATH_NAMED, rule->directory, path.literal, text);
    if ((kind == PATH_DENY_READ || kind == PATH_ALLOW_READ) && strstr(path.pattern, "/**/"))
        policy->strict_reason = text;
    return true;
}
