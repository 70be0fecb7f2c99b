/* Answering reads in advance: a walk down the directories on the way to each denied path. */
#include "broker/sandbox/backstop/linux/ruleset.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>

#include "broker/sandbox/backstop/surroundings.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    SPENT_MAX = 32,
    BATCH_SIZE = 2048,
};

_Static_assert(offsetof(struct dirent, d_name) == 19, "libc's entry must be the kernel's");

struct survey {
    struct ruleset *ruleset;
    const struct policy *policy;
    bool strict;
    int first_spent;
    int spent;
};

static void grant_reads(struct survey *survey, int parent, const char *name, const char *path);

static void close_spent(struct survey *survey)
{
    int first = survey->first_spent;
    if (survey->spent && syscall(SYS_close_range, first, first + survey->spent - 1, 0) != 0)
        while (survey->spent)
            close(first + --survey->spent);
    survey->spent = 0;
}

/* Takes a descriptor, to be closed in one call with those numbered next to it. */
static void spend(struct survey *survey, int fd)
{
    if (fd != survey->first_spent + survey->spent || survey->spent == SPENT_MAX)
        close_spent(survey);
    if (!survey->spent++)
        survey->first_spent = fd;
}

static bool grant_listed(struct survey *survey, int parent, const char *name, const char *path);

/* Settles an entry from its listed type alone, where that is safe whatever it has become since. */
static bool grant_quickly(struct survey *survey, int directory, const struct dirent *entry,
                          const char *path)
{
    if (entry->d_type == DT_CHR || entry->d_type == DT_BLK)
        return policy_read_coverage(survey->policy, path, false, true) == COVERAGE_NONE;
    if (entry->d_type == DT_UNKNOWN)
        return false;
    enum coverage coverage = policy_read_coverage(survey->policy, path, true, false);
    if (coverage != COVERAGE_ALL)
        return entry->d_type == DT_DIR && coverage == COVERAGE_MIXED &&
               grant_listed(survey, directory, entry->d_name, path);
    int kind = entry->d_type == DT_DIR ? O_DIRECTORY : 0;
    int fd = openat(directory, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC | kind);
    if (fd < 0)
        return false;
    ruleset_grant(survey->ruleset, fd, DTTOIF(entry->d_type), READ_FILE | READ_DIR);
    spend(survey, fd);
    return true;
}

static void grant_entry(struct survey *survey, int directory, const struct dirent *entry,
                        const char *path)
{
    if (entry->d_type == DT_LNK || path_is_dots(entry->d_name))
        return;
    AUTO_FREE char *child = path_join(path, entry->d_name);
    if (!grant_quickly(survey, directory, entry, child))
        grant_reads(survey, directory, entry->d_name, child);
}

/* False if it cannot be listed. libc's listing would cost three more calls, and fresh pages. */
static bool grant_listed(struct survey *survey, int parent, const char *name, const char *path)
{
    close_spent(survey);
    AUTO_FD int fd = policy_reads_only_named(survey->policy, path)
                         ? -1
                         : openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    AUTO_FREE char *batch = memory_new(BATCH_SIZE + sizeof(struct dirent));
    for (long size;
         !survey->ruleset->error && (size = syscall(SYS_getdents64, fd, batch, BATCH_SIZE)) > 0;)
        for (long at = 0; at < size; at += ((const struct dirent *)(batch + at))->d_reclen)
            grant_entry(survey, fd, (const struct dirent *)(batch + at), path);
    close_spent(survey);
    return true;
}

/* The run around this one may list only part of a directory, or none of it. What it can read there
 * even so, its rules name. Sorts them all. */
static void add_names_from_inside(const char *path, struct strings *names)
{
    AUTO_BUFFER struct buffer row = {0};
    AUTO_DIR DIR *directory = opendir(path);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        strings_add(names, memory_copy(entry->d_name));
    if (surroundings_ask(QUERY_NAMES, path, &row))
        for (size_t at = 0; at < row.length; at += strlen(row.bytes + at) + 1)
            strings_add(names, memory_copy(row.bytes + at));
    strings_sort(names);
}

static void grant_known_entries(struct survey *survey, int directory, const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    policy_names_in(survey->policy, path, &names);
    if (surroundings_find() && !policy_reads_only_named(survey->policy, path))
        add_names_from_inside(path, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!path_is_dots(names.items[i]) &&
            (!i || strcmp(names.items[i - 1], names.items[i]) != 0))
            grant_reads(survey, directory, names.items[i], child);
    }
}

/* Grants each largest subtree that is readable throughout. Where that has no end, only a strict run
 * is granted the lot: its opens never reach the kernel, and the grant serves exec alone. */
static void grant_reads(struct survey *survey, int parent, const char *name, const char *path)
{
    struct stat status;
    /* Most names that the rules know are of what is closed, whatever it turns out to be. */
    if (policy_read_coverage(survey->policy, path, true, false) == COVERAGE_NONE &&
        policy_read_coverage(survey->policy, path, false, false) == COVERAGE_NONE)
        return;
    close_spent(survey);
    AUTO_FD int fd = ruleset_pin(survey->ruleset, parent, name, &status);
    if (fd < 0)
        return;
    enum coverage coverage =
        policy_read_coverage(survey->policy, path, S_ISDIR(status.st_mode),
                             S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
    if (coverage == COVERAGE_ALL || (coverage == COVERAGE_UNBOUNDED && survey->strict))
        ruleset_grant(survey->ruleset, fd, status.st_mode, READ_FILE | READ_DIR);
    else if (coverage != COVERAGE_NONE &&
             (surroundings_find() || !grant_listed(survey, fd, ".", path)))
        grant_known_entries(survey, fd, path);
}

/* Landlock climbs from a file to the nearest grant at every open, so one where the work is done
 * makes that shorter. A grant above it covers the same files. */
static void grant_shortcuts(struct survey *survey)
{
    const struct strings *roots = policy_write_roots(survey->policy);
    for (size_t i = 0; i < roots->count; i++) {
        const char *root = roots->items[i];
        AUTO_FREE char *parent = path_parent(root);
        if (!strings_have(policy_direct_roots(survey->policy), root) &&
            policy_read_coverage(survey->policy, parent, true, false) == COVERAGE_ALL)
            grant_reads(survey, AT_FDCWD, root, root);
    }
}

void ruleset_grant_reads(struct ruleset *ruleset, const struct policy *policy, bool strict)
{
    struct survey survey = {.ruleset = ruleset, .policy = policy, .strict = strict};
    grant_reads(&survey, AT_FDCWD, "/", "/");
    grant_shortcuts(&survey);
}
