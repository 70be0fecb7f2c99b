/* Answering reads in advance: a walk down the directories on the way to each denied path. */
#include "broker/backstop/linux/ruleset.h"

#include <fcntl.h>
#include <sys/syscall.h>

#include "common/path.h"
#include "common/scope.h"

enum {
    SPENT_MAX = 32
};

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

/* Settles an entry from its listed type alone, where that is safe whatever it has become since. */
static bool grant_quickly(struct survey *survey, int directory, const struct dirent *entry,
                          const char *path)
{
    if (entry->d_type == DT_LNK || path_is_dots(entry->d_name))
        return true;
    if (entry->d_type == DT_CHR || entry->d_type == DT_BLK)
        return policy_read_coverage(survey->policy, path, false, true) == COVERAGE_NONE;
    if (entry->d_type == DT_UNKNOWN ||
        policy_read_coverage(survey->policy, path, true, false) != COVERAGE_ALL)
        return false;
    int kind = entry->d_type == DT_DIR ? O_DIRECTORY : 0;
    int fd = openat(directory, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC | kind);
    if (fd < 0)
        return false;
    ruleset_grant(survey->ruleset, fd, DTTOIF(entry->d_type), READ_FILE | READ_DIR);
    spend(survey, fd);
    return true;
}

static void grant_known_entries(struct survey *survey, int directory, const char *path)
{
    AUTO_STRINGS struct strings names = {0};
    policy_names_in(survey->policy, path, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!path_is_dots(names.items[i]))
            grant_reads(survey, directory, names.items[i], child);
    }
}

static void grant_entries(struct survey *survey, int directory, const char *path)
{
    AUTO_FD int fd = policy_reads_only_named(survey->policy, path)
                         ? -1
                         : openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        grant_known_entries(survey, directory, path);
        return;
    }
    scope_take_fd(&fd);
    for (const struct dirent *entry; !survey->ruleset->error && (entry = readdir(listing));) {
        AUTO_FREE char *child = path_join(path, entry->d_name);
        if (grant_quickly(survey, directory, entry, child))
            continue;
        close_spent(survey);
        grant_reads(survey, directory, entry->d_name, child);
    }
    close_spent(survey);
}

/* Grants each largest subtree that is readable throughout. Where that has no end, only a strict run
 * is granted the lot: its opens never reach the kernel, and the grant serves exec alone. */
static void grant_reads(struct survey *survey, int parent, const char *name, const char *path)
{
    struct stat status;
    AUTO_FD int fd = ruleset_pin(survey->ruleset, parent, name, &status);
    if (fd < 0)
        return;
    enum coverage coverage =
        policy_read_coverage(survey->policy, path, S_ISDIR(status.st_mode),
                             S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
    if (coverage == COVERAGE_ALL || (coverage == COVERAGE_UNBOUNDED && survey->strict))
        ruleset_grant(survey->ruleset, fd, status.st_mode, READ_FILE | READ_DIR);
    else if (coverage != COVERAGE_NONE)
        grant_entries(survey, fd, path);
}

void ruleset_grant_reads(struct ruleset *ruleset, const struct policy *policy, bool strict)
{
    grant_reads(&(struct survey){.ruleset = ruleset, .policy = policy, .strict = strict}, AT_FDCWD,
                "/", "/");
}
