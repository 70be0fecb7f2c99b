/* Any system call, with arguments that the test lays out itself. */
#include "probe.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NAMED(call) .name = #call, .number = SYS_##call

/* Calls added since Linux 5.1 have one number everywhere, and tests give that instead. */
static const struct {
    const char *name;
    long number;
} names[] = {
    {NAMED(add_key)},
    {NAMED(bind)},
    {NAMED(bpf)},
    {NAMED(chroot)},
    {NAMED(clone)},
    {NAMED(close)},
    {NAMED(fchmodat)},
    {NAMED(fchownat)},
    {NAMED(fcntl)},
    {NAMED(getpid)},
    {NAMED(getsockopt)},
    {NAMED(inotify_add_watch)},
    {NAMED(inotify_init1)},
    {NAMED(ioctl)},
    {NAMED(ioprio_set)},
    {NAMED(keyctl)},
    {NAMED(kill)},
    {NAMED(listen)},
    {NAMED(lremovexattr)},
    {NAMED(lsetxattr)},
    {NAMED(mount)},
    {NAMED(msgsnd)},
    {NAMED(openat)},
    {NAMED(prctl)},
    {NAMED(prlimit64)},
    {NAMED(ptrace)},
    {NAMED(read)},
    {NAMED(renameat)},
    {NAMED(rt_sigqueueinfo)},
    {NAMED(rt_tgsigqueueinfo)},
    {NAMED(sched_setaffinity)},
    {NAMED(sched_setscheduler)},
    {NAMED(seccomp)},
    {NAMED(semget)},
    {NAMED(semop)},
    {NAMED(setgid)},
    {NAMED(setns)},
    {NAMED(setpriority)},
    {NAMED(setresuid)},
    {NAMED(setsid)},
    {NAMED(setsockopt)},
    {NAMED(setuid)},
    {NAMED(shmat)},
    {NAMED(shmctl)},
    {NAMED(shmget)},
    {NAMED(socket)},
    {NAMED(socketpair)},
    {NAMED(tgkill)},
    {NAMED(tkill)},
    {NAMED(umask)},
    {NAMED(umount2)},
    {NAMED(unshare)},
    {NAMED(write)},
#ifdef SYS_open
    {NAMED(chmod)},
    {NAMED(chown)},
    {NAMED(creat)},
    {NAMED(futimesat)},
    {NAMED(lchown)},
    {NAMED(link)},
    {NAMED(mkdir)},
    {NAMED(mknod)},
    {NAMED(open)},
    {NAMED(rename)},
    {NAMED(rmdir)},
    {NAMED(symlink)},
    {NAMED(unlink)},
    {NAMED(utime)},
    {NAMED(utimes)},
#endif
};

static long number_of(const char *name)
{
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(names[i].name, name) == 0)
            return names[i].number;
    return probe_number(name);
}

/* call NAME [ARGUMENT...]: each is a number, "=HEX" for a pointer to those bytes, or "+HEX" for
 * the same with the bytes reported after the call's result. */
static long act_call(char **arguments)
{
    long words[6] = {0};
    char *buffers[6] = {0};
    size_t sizes[6] = {0};
    char **given = arguments + 1;
    for (int i = 0; i < 6 && given[i]; i++) {
        if (given[i][0] == '=' || given[i][0] == '+')
            buffers[i] = probe_from_hex(given[i] + 1, &sizes[i]);
        words[i] = buffers[i] ? (long)buffers[i] : probe_number(given[i]);
    }

    long result = raw_call(number_of(arguments[0]), words);
    int error = errno;
    if (result >= 0)
        probe_detail("%ld", result);
    for (int i = 0; i < 6; i++) {
        if (result >= 0 && buffers[i] && given[i][0] == '+') {
            probe_detail(" ");
            probe_detail_hex(buffers[i], sizes[i]);
        }
        free(buffers[i]);
    }
    errno = error;
    return result;
}

#ifdef __x86_64__
/* getpid by way of the 32-bit entry, whose numbers a 64-bit filter would misread. */
static long act_getpid_i386(char **arguments)
{
    (void)arguments;
    long result = 20;
    __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
    errno = (int)-result;
    return result;
}
#endif

const struct act call_acts[] = {
    {"call", 1, act_call},
#ifdef __x86_64__
    {"getpid-i386", 0, act_getpid_i386},
#endif
    {0},
};
