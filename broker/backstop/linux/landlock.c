/* Two layers. The outer one holds the broker's serving threads to the writable roots. The command
 * adds the inner one, which lets it read what the policy does and rewrite existing files in its
 * private directories, and nothing more: it can make, move or remove no name by itself.
 *
 * Nesting them is also what lets those threads read the command's memory, and not the reverse.
 */
#include "broker/backstop/linux/landlock.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "common/linux/abi.h"
#include "common/path.h"
#include "common/scope.h"

enum {
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIR = 1 << 3,
    MAKE_CHAR = 1 << 6,
    MAKE_BLOCK = 1 << 11,
    CHANGE_NAMES = 0x3ff0, /* REMOVE_DIR up to REFER */
    REFER = 1 << 13,
    TRUNCATE = 1 << 14,
    RESOLVE_UNIX = 1 << 16,
    FILE_RIGHTS = WRITE_FILE | READ_FILE | TRUNCATE,

    TCP_BIND = 1,
    TCP_BIND_AND_CONNECT = 3,
    UDP_BIND_AND_SEND = 12,
    ABSTRACT_SOCKETS_AND_SIGNALS = 3,

    ASK_FOR_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    SPENT_MAX = 32,
};

struct ruleset_attributes {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

struct path_beneath {
    uint64_t rights;
    int32_t fd;
} __attribute__((packed));

struct ruleset {
    int fd;
    uint64_t handled;
    const struct policy *policy;
    bool strict;
    int error;
    int first_spent;
    int spent;
};

int landlock_abi(void)
{
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_VERSION);
}

int landlock_enter(int ruleset)
{
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0L, 0L, 0L, 0L, MARK_PROCEED);
}

static struct ruleset ruleset_begin(const struct policy *policy, struct ruleset_attributes handled)
{
    int fd = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
    return (struct ruleset){
        .fd = fd, .handled = handled.files, .policy = policy, .error = fd < 0 ? errno : 0};
}

static int ruleset_end(struct ruleset *ruleset)
{
    if (ruleset->error)
        scope_close(&ruleset->fd);
    errno = ruleset->error;
    return ruleset->fd;
}

/* Pipes, sockets and their like take no rule, and need none. */
static void grant(struct ruleset *ruleset, int fd, mode_t mode, uint64_t rights)
{
    struct path_beneath rule = {rights & ruleset->handled & (S_ISDIR(mode) ? ~0U : FILE_RIGHTS),
                                fd};
    if (rule.rights &&
        syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH_BENEATH, &rule, 0) != 0 &&
        errno != EBADFD)
        ruleset->error = errno;
}

/* What is missing, or out of the user's reach, is simply not granted. */
static int pin(struct ruleset *ruleset, int directory, const char *name, struct stat *status)
{
    /* The names are real paths, so a symlink on the way has only just been put there. */
    struct open_how how = {.flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
                           .resolve = RESOLVE_NO_SYMLINKS};
    AUTO_FD int fd = (int)syscall(SYS_openat2, directory, name, &how, sizeof how);
    if (fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
        ruleset->error = errno;
    return fd < 0 || fstat(fd, status) != 0 || S_ISLNK(status->st_mode) ? -1 : scope_take_fd(&fd);
}

static void grant_path(struct ruleset *ruleset, const char *path, uint64_t rights)
{
    struct stat status;
    AUTO_FD int fd = pin(ruleset, AT_FDCWD, path, &status);
    if (fd >= 0)
        grant(ruleset, fd, status.st_mode, rights);
}

static void grant_paths(struct ruleset *ruleset, const struct strings *paths, uint64_t rights)
{
    for (size_t i = 0; i < paths->count; i++)
        grant_path(ruleset, paths->items[i], rights);
}

static uint64_t change_rights(int abi)
{
    return WRITE_FILE | CHANGE_NAMES | (abi >= LANDLOCK_ABI_TRUNCATE ? TRUNCATE : 0);
}

int landlock_broker_ruleset(const struct policy *policy, int abi, const int *writable, size_t count)
{
    struct ruleset ruleset =
        ruleset_begin(policy, (struct ruleset_attributes){.files = change_rights(abi)});
    if (ruleset.fd < 0)
        return ruleset_end(&ruleset);
    grant_paths(&ruleset, policy_write_roots(policy), ~(uint64_t)(MAKE_CHAR | MAKE_BLOCK));
    grant_paths(&ruleset, policy_direct_roots(policy), FILE_RIGHTS);
    /* The run's own terminals and processes do not exist yet. */
    grant_path(&ruleset, "/dev/pts", FILE_RIGHTS);
    grant_path(&ruleset, "/proc", FILE_RIGHTS);
    for (size_t i = 0; i < count; i++)
        grant(&ruleset, writable[i], S_IFREG, FILE_RIGHTS);
    return ruleset_end(&ruleset);
}

int landlock_worker_ruleset(int abi, const struct strings *paths)
{
    struct ruleset ruleset =
        ruleset_begin(NULL, (struct ruleset_attributes){.files = change_rights(abi)});
    if (ruleset.fd >= 0)
        grant_paths(&ruleset, paths, ~(uint64_t)(MAKE_CHAR | MAKE_BLOCK));
    return ruleset_end(&ruleset);
}

static void grant_reads(struct ruleset *ruleset, int parent, const char *name, const char *path);

static void close_spent(struct ruleset *ruleset)
{
    int first = ruleset->first_spent;
    if (ruleset->spent && syscall(SYS_close_range, first, first + ruleset->spent - 1, 0) != 0)
        while (ruleset->spent)
            close(first + --ruleset->spent);
    ruleset->spent = 0;
}

/* Takes a descriptor, to be closed in one call with those numbered next to it. */
static void spend(struct ruleset *ruleset, int fd)
{
    if (fd != ruleset->first_spent + ruleset->spent || ruleset->spent == SPENT_MAX)
        close_spent(ruleset);
    if (!ruleset->spent++)
        ruleset->first_spent = fd;
}

/* Settles an entry from its listed type alone, where that is safe whatever it has become since. */
static bool grant_quickly(struct ruleset *ruleset, int directory, const struct dirent *entry,
                          const char *path)
{
    if (entry->d_type == DT_LNK || path_is_dots(entry->d_name))
        return true;
    if (entry->d_type == DT_CHR || entry->d_type == DT_BLK)
        return policy_read_coverage(ruleset->policy, path, false, true) == COVERAGE_NONE;
    if (entry->d_type == DT_UNKNOWN ||
        policy_read_coverage(ruleset->policy, path, true, false) != COVERAGE_ALL)
        return false;
    int kind = entry->d_type == DT_DIR ? O_DIRECTORY : 0;
    int fd = openat(directory, entry->d_name, O_PATH | O_NOFOLLOW | O_CLOEXEC | kind);
    if (fd < 0)
        return false;
    grant(ruleset, fd, DTTOIF(entry->d_type), READ_FILE | READ_DIR);
    spend(ruleset, fd);
    return true;
}

static void grant_known_entries(struct ruleset *ruleset, int directory, const char *path)
{
    struct strings names = {0};
    policy_names_in(ruleset->policy, path, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (!path_is_dots(names.items[i]))
            grant_reads(ruleset, directory, names.items[i], child);
    }
    strings_clear(&names);
}

static void grant_entries(struct ruleset *ruleset, int directory, const char *path)
{
    AUTO_FD int fd = policy_reads_only_named(ruleset->policy, path)
                         ? -1
                         : openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_DIR DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        grant_known_entries(ruleset, directory, path);
        return;
    }
    scope_take_fd(&fd);
    for (const struct dirent *entry; !ruleset->error && (entry = readdir(listing));) {
        AUTO_FREE char *child = path_join(path, entry->d_name);
        if (grant_quickly(ruleset, directory, entry, child))
            continue;
        close_spent(ruleset);
        grant_reads(ruleset, directory, entry->d_name, child);
    }
    close_spent(ruleset);
}

/* Grants each largest subtree that is readable throughout. Where that has no end, only a strict run
 * is granted the lot: its opens never reach the kernel, and the grant serves exec alone. */
static void grant_reads(struct ruleset *ruleset, int parent, const char *name, const char *path)
{
    struct stat status;
    AUTO_FD int fd = pin(ruleset, parent, name, &status);
    if (fd < 0)
        return;
    enum coverage coverage =
        policy_read_coverage(ruleset->policy, path, S_ISDIR(status.st_mode),
                             S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode));
    if (coverage == COVERAGE_ALL || (coverage == COVERAGE_UNBOUNDED && ruleset->strict))
        grant(ruleset, fd, status.st_mode, READ_FILE | READ_DIR);
    else if (coverage != COVERAGE_NONE)
        grant_entries(ruleset, fd, path);
}

static struct ruleset_attributes command_attributes(int abi)
{
    return (struct ruleset_attributes){
        .files = change_rights(abi) | READ_FILE | READ_DIR |
                 (abi >= LANDLOCK_ABI_UNIX ? RESOLVE_UNIX : 0),
        .network = (abi >= LANDLOCK_ABI_TCP ? TCP_BIND_AND_CONNECT : 0) |
                   (abi >= LANDLOCK_ABI_UDP ? UDP_BIND_AND_SEND : 0),
        .scopes = abi >= LANDLOCK_ABI_SCOPES ? ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
}

int landlock_proxy_ruleset(int abi, const struct strings *readable, const struct strings *sockets)
{
    struct ruleset_attributes handled = command_attributes(abi);
    handled.files &= abi < LANDLOCK_ABI_FLOOR ? ~(uint64_t)REFER : ~(uint64_t)0;
    handled.network &= TCP_BIND;
    struct ruleset ruleset = ruleset_begin(NULL, handled);
    if (ruleset.fd >= 0) {
        grant_paths(&ruleset, readable, READ_FILE);
        grant_paths(&ruleset, sockets, RESOLVE_UNIX);
    }
    return ruleset_end(&ruleset);
}

/* The filter traps every way to truncate a file that is not open for writing, as it must for ABI 2.
 * Asking Landlock too would send each open for reading up to the root, in search of that right. */
static struct ruleset_attributes run_attributes(int abi)
{
    struct ruleset_attributes handled = command_attributes(abi);
    handled.files &= ~(uint64_t)TRUNCATE;
    return handled;
}

int landlock_command_ruleset(int abi)
{
    struct ruleset ruleset = ruleset_begin(NULL, run_attributes(abi));
    return ruleset_end(&ruleset);
}

int landlock_grant_command(int fd, const struct policy *policy, int abi, bool strict)
{
    struct ruleset ruleset = {
        .fd = fd, .handled = run_attributes(abi).files, .policy = policy, .strict = strict};
    grant_reads(&ruleset, AT_FDCWD, "/", "/");
    grant_paths(&ruleset, policy_direct_roots(policy), FILE_RIGHTS | READ_DIR);
    if (policy_keys_directory(policy))
        grant_path(&ruleset, policy_keys_directory(policy), READ_FILE | READ_DIR);
    return ruleset.error;
}
