/* Acts on programs and processes. A started program's output goes to standard error. */
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static long report_status(pid_t child)
{
    int status;
    if (waitpid(child, &status, 0) < 0)
        return -1;
    probe_detail("%d", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    return 0;
}

static void exec_by_path(char **words)
{
    CALL(execv(words[0], words), execve, words[0], words, environ);
}

static void exec_by_descriptor(char **words)
{
    int fd = open(words[0], O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        CALL(fexecve(fd, words, environ), execveat, fd, "", words, environ, AT_EMPTY_PATH);
}

static void exec_renamed(char **words)
{
    CALL(execv(words[0], words + 1), execve, words[0], words + 1, environ);
}

static long run_child(void (*exec)(char **), char **words)
{
    int failure[2];
    if (pipe2(failure, O_CLOEXEC) < 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        dup2(STDERR_FILENO, STDOUT_FILENO);
        exec(words);
        _exit(write(failure[1], &errno, sizeof errno) < 0);
    }
    if (probe_close(failure[1], child) < 0)
        return probe_close(failure[0], -1);
    int error;
    if (probe_close(failure[0], read(failure[0], &error, sizeof error)) <= 0)
        return report_status(child);
    waitpid(child, NULL, 0);
    errno = error;
    return -1;
}

/* exec PATH [ARGUMENT...]: reports the exit status. */
static long act_exec(char **arguments)
{
    return run_child(exec_by_path, arguments);
}

static long act_exec_fd(char **arguments)
{
    return run_child(exec_by_descriptor, arguments);
}

/* exec-as PATH ARGV0 [ARGUMENT...] */
static long act_exec_as(char **arguments)
{
    return run_child(exec_renamed, arguments);
}

static long act_spawn(char **arguments)
{
    pid_t child;
    errno = posix_spawn(&child, arguments[0], NULL, NULL, arguments, environ);
    return errno ? -1 : report_status(child);
}

/* Reports the id of a child that waits until it is killed or the probe ends. */
static long act_fork_idle(char **arguments)
{
    (void)arguments;
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    if (child > 0)
        probe_detail("%d", (int)child);
    return child;
}

static long act_wait(char **arguments)
{
    return report_status((pid_t)probe_number(arguments[0]));
}

/* clone FLAGS: the child exits at once. */
static long act_clone(char **arguments)
{
    long child = RAW(clone, probe_number(arguments[0]) | SIGCHLD);
    if (child == 0)
        _exit(0);
    return child < 0 ? -1 : report_status((pid_t)child);
}

/* copy-memory read|write PID ADDRESS: one byte. */
static long act_copy_memory(char **arguments)
{
    char byte = '!';
    struct iovec here = {&byte, 1};
    const long there[2] = {probe_number(arguments[2]), 1}; /* an iovec in the other process */
    long pid = probe_number(arguments[1]);
    if (arguments[0][0] == 'r')
        return RAW(process_vm_readv, pid, &here, 1, there, 1, 0);
    return RAW(process_vm_writev, pid, &here, 1, there, 1, 0);
}

/* seccomp FLAGS: installs a filter that allows everything. */
static long act_seccomp(char **arguments)
{
    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog program = {.len = 1, .filter = &allow};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;
    return RAW(seccomp, SECCOMP_SET_MODE_FILTER, probe_number(arguments[0]), &program);
}

const struct act process_acts[] = {
    {"clone", 1, act_clone},     {"copy-memory", 3, act_copy_memory},
    {"exec", 1, act_exec},       {"exec-as", 2, act_exec_as},
    {"exec-fd", 1, act_exec_fd}, {"fork-idle", 0, act_fork_idle},
    {"seccomp", 1, act_seccomp}, {"spawn", 1, act_spawn},
    {"wait", 1, act_wait},       {0},
};
