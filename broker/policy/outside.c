/* --judge and --notify run unconfined while the run is live, so the run must have no say in what
 * they execute. The files that such a command names become unwritable; it starts in /, away from
 * the workspace; and its search paths lose whatever the run could change. */
#include "broker/policy/path_insert.h"

#include <string.h>
#include <sys/stat.h>

#include "broker/policy/path_spelling.h"
#include "broker/policy/shell.h"
#include "broker/policy/symlinks.h"
#include "common/path.h"
#include "common/scope.h"

static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                            "0123456789%+,-./:@_";

/* ---- What the run could change ---- */

/* A name that is free in /tmp is there for the run to take. */
static bool is_changeable_as_named(const struct policy *policy, const char *path)
{
    struct path_match match;
    tree_match(policy->paths, path, NULL, &match);
    if (match.rule[PATH_DENY_WRITE] || (match.rule[PATH_CLOSED] && !match.rule[PATH_PRIVATE]))
        return match.overflow;
    if (match.rule[PATH_WRITABLE] || match.overflow)
        return true;
    if (!match.rule[PATH_SHARED])
        return false;
    const char *cursor = path;
    struct component name;
    for (unsigned depth = 0; depth <= match.depth[PATH_SHARED]; depth++)
        path_next(&cursor, &name);
    AUTO_FREE char *top = memory_copy_part(path, (size_t)(cursor - path));
    struct stat status;
    return lstat(top, &status) != 0;
}

/* The path itself, anything beneath it, or a symlink on the way. */
static bool is_changeable(const struct policy *policy, const char *path)
{
    AUTO_STRINGS struct strings links = {0};
    AUTO_FREE char *real = symlinks_resolve("/", path, &links);
    if (!real || strstr(path, "/../"))
        return true;
    for (size_t i = 0; i < links.count; i++)
        if (is_changeable_as_named(policy, links.items[i]))
            return true;
    struct path_match match;
    tree_match(policy->paths, real, NULL, &match);
    return is_changeable_as_named(policy, real) ||
           (!match.rule[PATH_DENY_WRITE] && (match.beneath & PATH_BIT(PATH_WRITABLE)));
}

static void keep_unchangeable(const struct policy *policy, const char *list, struct strings *kept)
{
    AUTO_FREE char *copy = memory_copy(list);
    char *rest = copy;
    for (const char *entry; (entry = strsep(&rest, ":"));)
        if (entry[0] == '/' && !is_changeable(policy, entry))
            strings_add(kept, memory_copy(entry));
}

static bool names_search_path(const char *entry, size_t length)
{
    static const char *const endings[] = {"PATH",       "PERL5LIB",       "RUBYLIB",
                                          "LD_PRELOAD", "LD_AUDIT",       "BASH_ENV",
                                          "PYTHONHOME", "PYTHONUSERBASE", "GEM_HOME"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t size = strlen(endings[i]);
        if (length >= size && strncmp(entry + length - size, endings[i], size) == 0)
            return true;
    }
    return false;
}

static bool is_url(const char *value)
{
    size_t scheme = strspn(value, "abcdefghijklmnopqrstuvwxyz0123456789+");
    return scheme && strncmp(value + scheme, "://", 3) == 0;
}

char *policy_variable_outside(const struct policy *policy, const char *entry)
{
    size_t length = strcspn(entry, "=");
    if (!entry[length] || !names_search_path(entry, length) || is_url(entry + length + 1))
        return memory_copy(entry);
    AUTO_STRINGS struct strings kept = {0};
    keep_unchangeable(policy, entry + length + 1, &kept);
    char *variable = kept.count ? memory_copy_part(entry, length) : NULL;
    for (size_t i = 0; i < kept.count; i++)
        scope_replace(&variable, memory_format("%s%c%s", variable, i ? ':' : '=', kept.items[i]));
    return variable;
}

/* ---- The files that a command names ---- */

struct scan {
    struct policy *policy;
    const struct outside_command *command;
    const char *rule;
    struct strings search; /* what is left of PATH */
};

static void scan_clear(struct scan *scan)
{
    strings_clear(&scan->search);
}

static bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static void protect(const struct scan *scan, const char *path)
{
    AUTO_FREE char *real =
        path_insert(scan->policy, PATH_DENY_WRITE, "/", path, "", scan->rule, NULL);
    AUTO_FREE char *directory = path_parent(real ? real : path);
    scan->policy->asking.script_is_exposed |= is_changeable_as_named(scan->policy, directory);
}

/* A missing file that the run cannot make may be only a pattern, as in `grep -q /srv/out`. */
static void protect_if_file(const struct scan *scan, const char *path)
{
    if (is_file(path) || (access(path, F_OK) != 0 && is_changeable(scan->policy, path)))
        protect(scan, path);
}

/* Where the shell would look first, too: an approval could put a file there. */
static void protect_program(const struct scan *scan, const char *name)
{
    bool found = false;
    for (size_t i = scan->search.count; i-- > 0;) {
        AUTO_FREE char *path = path_join(scan->search.items[i], name);
        found |= is_file(path);
        if (is_file(path) || (found && access(path, F_OK) != 0))
            protect(scan, path);
    }
}

static void protect_word(const struct scan *scan, const char *word)
{
    if (!strchr(word, '/')) {
        protect_program(scan, word);
        return;
    }
    /* One that is still relative is taken from /. */
    AUTO_FREE char *path = spelling_absolute(word, scan->policy->home, "/");
    protect_if_file(scan, path);
}

/* Quotes may hold another command, as after `sh -c`, and a path may follow `--file=`. */
static void protect_pieces(const struct scan *scan, const char *word)
{
    protect_word(scan, word);
    AUTO_FREE char *copy = memory_copy(word);
    char *rest = copy;
    for (const char *piece; (piece = strsep(&rest, " \t\n;&|()<>`'\"=,"));)
        if (piece[0] && strcmp(piece, word) != 0)
            protect_word(scan, piece);
}

/* The path that a word means from the rule's directory, or NULL. A word with no slash never does:
 * an earlier run could have left a file called `python3` there. */
static char *relative_path(const struct scan *scan, const char *word)
{
    if (word[0] == '/' || !strchr(word, '/') || strchr("~$", word[0]))
        return NULL;
    bool dotted = strncmp(word, "./", 2) == 0;
    AUTO_FREE char *path = path_join(scan->command->directory, dotted ? word + 2 : word);
    bool meant = dotted || strncmp(word, "../", 3) == 0
                     ? !word[strspn(word, PLAIN)] || is_file(path)
                     : is_file(path);
    return meant ? scope_take((void *)&path) : NULL;
}

static bool check_bare_name(const struct scan *scan, const char *word, struct failure *failure)
{
    AUTO_FREE char *path = path_join(scan->command->directory, word);
    return strchr(word, '/') || !strchr(word, '.') || !is_file(path) ||
           failure_set(failure, "%s: the command starts in /, so write ./%s", scan->command->source,
                       word);
}

/* Returns the command with its relative paths spelled out. */
static char *scan_line(const struct scan *scan, struct failure *failure)
{
    AUTO_FREE char *line = memory_copy("");
    for (const char *cursor = scan->command->line; *cursor;) {
        const char *start = cursor;
        cursor += strspn(cursor, SHELL_SEPARATORS);
        int gap = (int)(cursor - start);
        AUTO_FREE char *word = shell_take_word(&cursor);
        if (!check_bare_name(scan, word, failure))
            return NULL;
        AUTO_FREE char *path = relative_path(scan, word);
        AUTO_FREE char *spelled =
            path ? shell_quoted(path)
                 : memory_copy_part(start + gap, (size_t)(cursor - start - gap));
        AUTO_FREE char *expanded = shell_with_variables(word);
        if (word[0])
            protect_pieces(scan, path ? path : word);
        if (expanded[0] && strcmp(expanded, word) != 0)
            protect_pieces(scan, expanded);
        scope_replace(&line, memory_format("%s%.*s%s", line, gap, start, spelled));
    }
    return scope_take((void *)&line);
}

struct outside_command outside_keep(struct policy *policy, const struct rule *rule)
{
    return (struct outside_command){
        .line = policy_keep(policy, memory_copy(rule->value)),
        .directory = policy_keep(policy, memory_copy(rule->directory)),
        .source = policy_keep(policy, memory_copy(rule->source)),
    };
}

bool outside_secure(struct policy *policy, const struct outside_command *command, const char **line,
                    struct failure *failure)
{
    if (!command->line)
        return true;
    if (is_changeable(policy, "/bin/sh"))
        return failure_set(failure, "%s: the run could change /bin/sh, which would run it",
                           command->source);
    __attribute__((cleanup(scan_clear))) struct scan scan = {
        .policy = policy,
        .command = command,
        .rule = policy_keep(
            policy, memory_format("named by %s, which runs outside the sandbox", command->source)),
    };
    protect(&scan, "/bin/sh");
    const char *search = getenv("PATH");
    keep_unchangeable(policy, search ? search : "", &scan.search);
    char *spelled = scan_line(&scan, failure);
    *line = spelled ? policy_keep(policy, spelled) : NULL;
    return spelled;
}
