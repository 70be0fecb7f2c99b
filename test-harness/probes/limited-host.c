/* limited-host KIND COMMAND [ARGUMENT...]
 *
 * Runs a command as it would run on a less capable machine, imitated with a seccomp filter. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALLS_MAX = 6,
    EXIT_BROKEN = 64,
};

struct host {
    const char *kind;
    long calls[CALLS_MAX]; /* ends at the first zero */
    int error;             /* what they return without running; zero looks like success */
    bool holds_listener;
};

static const struct host hosts[] = {
    {"no-landlock",
     {SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self},
     ENOSYS,
     false},
    {"landlock-disabled",
     {SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self},
     EOPNOTSUPP,
     false},
    {"inert-landlock", {SYS_landlock_restrict_self}, 0, false},
    {"no-seccomp", {SYS_seccomp}, ENOSYS, false},
    {"listener-held", {0}, 0, true},
    {"docker", {SYS_pidfd_getfd, SYS_kcmp, SYS_unshare, SYS_setns, SYS_mount}, EPERM, false},
};

static const struct host *find_host(const char *kind)
{
    for (size_t i = 0; i < sizeof hosts / sizeof *hosts; i++)
        if (strcmp(hosts[i].kind, kind) == 0)
            return &hosts[i];
    return NULL;
}

static long install_filter(const struct host *host)
{
    struct sock_filter code[2 * CALLS_MAX + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    unsigned short length = 1;
    for (int i = 0; i < CALLS_MAX && host->calls[i]; i++) {
        code[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, host->calls[i], 0, 1);
        code[length++] =
            (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | host->error);
    }
    code[length++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);

    struct sock_fprog program = {.len = length, .filter = code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                   host->holds_listener ? SECCOMP_FILTER_FLAG_NEW_LISTENER : 0, &program);
}

static int fail(const char *step)
{
    fprintf(stderr, "limited-host: %s: %s\n", step, strerror(errno));
    return EXIT_BROKEN;
}

/* The listener is close-on-exec, so its holder has to stay behind as the command's parent. */
static int supervise(pid_t child)
{
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return fail("supervise");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    const struct host *host = argc > 2 ? find_host(argv[1]) : NULL;
    if (!host) {
        fputs("usage: limited-host KIND COMMAND [ARGUMENT...]\n", stderr);
        return EXIT_BROKEN;
    }
    if (install_filter(host) < 0)
        return fail("seccomp");
    pid_t child = host->holds_listener ? fork() : 0;
    if (child != 0)
        return supervise(child);
    execvp(argv[2], argv + 2);
    return fail(argv[2]);
}
