/* Temporary files, shared memory and pseudo-terminals. libc's versions open from inside, where no
 * hook sees it, and a trap would be of no use to a program that has made itself non-dumpable. */
#include "preload/preload.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>

enum {
    RANDOM_LENGTH = 6,
    ATTEMPTS_MAX = 10000,
    AS_DIRECTORY = -1
};

static long randomise(char *letters)
{
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    uint64_t bits = 0;
    long result = RAW(getrandom, (long)&bits, sizeof bits);
    for (size_t i = 0; i < RANDOM_LENGTH; i++, bits /= sizeof alphabet - 1)
        letters[i] = alphabet[bits % (sizeof alphabet - 1)];
    return result;
}

static long make_unique(char *name, int suffix, int flags)
{
    size_t length = strlen(name);
    if (suffix < 0 || length < (size_t)suffix + RANDOM_LENGTH)
        return -EINVAL;
    char *letters = name + length - suffix - RANDOM_LENGTH;
    if (strspn(letters, "X") < RANDOM_LENGTH)
        return -EINVAL;
    long result = -EEXIST;
    for (int attempt = 0; attempt < ATTEMPTS_MAX && result == -EEXIST; attempt++) {
        result = randomise(letters);
        if (result >= 0 && flags == AS_DIRECTORY)
            result = forward(SYS_mkdirat, ARGUMENTS(AT_FDCWD, (long)name, 0700));
        else if (result >= 0)
            result = open_at(AT_FDCWD, name, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600,
                             false);
    }
    return result;
}

HOOK(int, mkostemps, char *name, int suffix, int flags)
{
    return (int)result_of(make_unique(name, suffix, flags & INT_MAX));
}
HOOK_ALIAS(mkostemps64, mkostemps);

HOOK(int, mkostemp, char *name, int flags)
{
    return hook_mkostemps(name, 0, flags);
}
HOOK_ALIAS(mkostemp64, mkostemp);

HOOK(int, mkstemps, char *name, int suffix)
{
    return hook_mkostemps(name, suffix, 0);
}
HOOK_ALIAS(mkstemps64, mkstemps);

HOOK(int, mkstemp, char *name)
{
    return hook_mkostemps(name, 0, 0);
}
HOOK_ALIAS(mkstemp64, mkstemp);

HOOK(char *, mkdtemp, char *name)
{
    return result_of(make_unique(name, 0, AS_DIRECTORY)) < 0 ? NULL : name;
}

HOOK(FILE *, tmpfile, void)
{
    char name[] = P_tmpdir "/tmpfXXXXXX";
    long fd = open_at(AT_FDCWD, P_tmpdir, O_RDWR | O_TMPFILE | O_EXCL, 0600, false);
    if (fd < 0 && (fd = result_of(make_unique(name, 0, 0))) >= 0)
        forward(SYS_unlinkat, ARGUMENTS(AT_FDCWD, (long)name, 0));
    FILE *stream = fd < 0 ? NULL : fdopen((int)fd, "w+");
    if (fd >= 0 && !stream)
        RAW(close, fd);
    return stream;
}
HOOK_ALIAS(tmpfile64, tmpfile);

#define SHARED_MEMORY "/dev/shm/"

static long shared_memory_path(const char *name, char path[sizeof SHARED_MEMORY + NAME_MAX])
{
    name += strspn(name, "/");
    if (!name[0] || strchr(name, '/'))
        return -EINVAL;
    if (strlen(name) > NAME_MAX)
        return -ENAMETOOLONG;
    stpcpy(stpcpy(path, SHARED_MEMORY), name);
    return 0;
}

HOOK(int, shm_open, const char *name, int flags, mode_t mode)
{
    char path[sizeof SHARED_MEMORY + NAME_MAX];
    long result = shared_memory_path(name, path);
    if (!result)
        result = open_at(AT_FDCWD, path, flags | O_NOFOLLOW | O_CLOEXEC, mode, false);
    return (int)result_of(result == -EISDIR ? -EINVAL : result);
}

HOOK(int, shm_unlink, const char *name)
{
    char path[sizeof SHARED_MEMORY + NAME_MAX];
    long result = shared_memory_path(name, path)
                      ? -ENOENT
                      : forward(SYS_unlinkat, ARGUMENTS(AT_FDCWD, (long)path, 0));
    return (int)result_of(result == -EPERM ? -EACCES : result);
}

HOOK(int, posix_openpt, int flags)
{
    return (int)result_of(open_at(AT_FDCWD, "/dev/ptmx", flags, 0, false));
}

static long open_peer(long master, char *name)
{
    char path[24] = "/dev/pts/";
    unsigned number = 0;
    long result = RAW(ioctl, master, TIOCSPTLCK, (long)&(int){0});
    if (result < 0 || (result = RAW(ioctl, master, TIOCGPTN, (long)&number)) < 0)
        return result;
    names_put_number(path + strlen(path), number);
    if (name)
        stpcpy(name, path);
    return open_at(AT_FDCWD, path, O_RDWR | O_NOCTTY, 0, false);
}

HOOK(int, openpty, int *master, int *peer, char *name, const struct termios *modes,
     const void *size)
{
    long first = open_at(AT_FDCWD, "/dev/ptmx", O_RDWR, 0, false);
    long second = first < 0 ? first : open_peer(first, name);
    if (second < 0) {
        RAW(close, first);
        return (int)result_of(second);
    }
    if (modes)
        tcsetattr((int)second, TCSAFLUSH, modes);
    if (size)
        RAW(ioctl, second, TIOCSWINSZ, (long)size);
    *master = (int)first;
    *peer = (int)second;
    return 0;
}
