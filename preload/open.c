/* The open family. A read is tried first, since the kernel was told most answers in advance. */
#include "preload/preload.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool takes_mode(int flags)
{
    return (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
}

/* In a traced run, the kernel answers as it does in a plain one, and the answer is reported. */
static long try_read(int directory, const char *path, int flags, bool cancellable)
{
    const struct ring *ring = flags & O_PATH ? NULL : ring_find();
    bool reports = ring && ring->reports_reads;
    uint64_t began = reports ? ring_now() : 0;
    const long *raw =
        ARGUMENTS(directory, (long)path, flags, 0, 0, reports ? MARK_PROCEED : MARK_TRY);
    long fd = cancellable ? call_cancellable(SYS_openat, raw) : raw_call(SYS_openat, raw);
    if (reports && fd != -EACCES)
        report_read(directory, path, flags, fd, began);
    return fd;
}

bool open_foresees(long result, int directory, const char *path, int at_flags)
{
    struct stat status;
    return !ring_find() &&
           RAW(newfstatat, directory, (long)path, (long)&status, at_flags) == result;
}

/* Scripts open it for every other command. Landlock has the verdict, and no log would tell it. */
static long try_null(const char *path, int flags)
{
    bool is_plain = (flags & ACCESS_MODE) && !(flags & (O_EXCL | O_DIRECTORY));
    flags &= ~O_CREAT;
    return is_plain && path && strcmp(path, "/dev/null") == 0 && !open_reads_trap()
               ? until_seen(SYS_openat, ARGUMENTS(AT_FDCWD, (long)path, flags, 0, 0, MARK_PROCEED))
               : -EACCES;
}

long open_at(int directory, const char *path, int flags, mode_t mode, bool cancellable)
{
    if ((flags & O_PATH) || !(takes_mode(flags) || (flags & (ACCESS_MODE | O_TRUNC)))) {
        long fd = try_read(directory, path, flags, cancellable);
        if (fd != -EACCES || (flags & O_PATH))
            return fd;
        /* Most of a search along a path finds nothing. */
        if (open_foresees(-ENOENT, directory, path, flags & O_NOFOLLOW ? AT_SYMLINK_NOFOLLOW : 0))
            return -ENOENT;
    }
    long fd = try_null(path, flags);
    if (fd >= 0)
        return fd;
    return forward_with(SYS_openat, ARGUMENTS(directory, (long)path, flags, mode),
                        wire_bytes(NULL, 0), cancellable);
}

bool open_reads_trap(void)
{
    static _Atomic long probed;
    if (!probed)
        probed = RAW(openat, AT_FDCWD, (long)"", O_RDONLY, 0, 0, MARK_TRY);
    return probed == -EACCES;
}

HOOK(int, open, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (int)result_of(open_at(AT_FDCWD, path, flags, mode, true));
}
HOOK_ALIAS(open64, open);

HOOK(int, openat, int directory, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (int)result_of(open_at(directory, path, flags, mode, true));
}
HOOK_ALIAS(openat64, openat);

/* The fortified forms, which abort when a mode was needed. */
HOOK(int, __openat_2, int directory, const char *path, int flags)
{
    if (takes_mode(flags))
        return NEXT(__openat_2)(directory, path, flags);
    return (int)result_of(open_at(directory, path, flags, 0, true));
}
HOOK_ALIAS(__openat64_2, __openat_2);

HOOK(int, __open_2, const char *path, int flags)
{
    if (takes_mode(flags))
        return NEXT(__open_2)(path, flags);
    return (int)result_of(open_at(AT_FDCWD, path, flags, 0, true));
}
HOOK_ALIAS(__open64_2, __open_2);

HOOK(int, openat2, int directory, const char *path, const void *how, size_t size)
{
    return (int)result_of(
        forward(SYS_openat2, ARGUMENTS(directory, (long)path, (long)how, (long)size)));
}

/* Only a yes to a write needs the policy's word. */
HOOK(int, faccessat, int directory, const char *path, int mode, int flags)
{
    long number = flags ? SYS_faccessat2 : SYS_faccessat;
    long result = raw_call(number, ARGUMENTS(directory, (long)path, mode, flags, 0, MARK_PROCEED));
    if (result == 0 && (mode & W_OK))
        result = forward(number, ARGUMENTS(directory, (long)path, mode, flags));
    return (int)result_of(result);
}

HOOK(int, access, const char *path, int mode)
{
    return hook_faccessat(AT_FDCWD, path, mode, 0);
}

HOOK(int, euidaccess, const char *path, int mode)
{
    return hook_faccessat(AT_FDCWD, path, mode, AT_EACCESS);
}
HOOK_ALIAS(eaccess, euidaccess);

HOOK(int, creat, const char *path, mode_t mode)
{
    return (int)result_of(open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_TRUNC, mode, true));
}
HOOK_ALIAS(creat64, creat);

/* -1 for a mode with anything that fdopen could not honour. */
static int flags_of_mode(const char *mode)
{
    if (!mode[0] || !strchr("rwa", mode[0]) || mode[1 + strspn(mode + 1, "+btxe")])
        return -1;
    int flags = strchr(mode, '+') ? O_RDWR : mode[0] == 'r' ? O_RDONLY : O_WRONLY;
    if (mode[0] != 'r')
        flags |= O_CREAT | (mode[0] == 'w' ? O_TRUNC : O_APPEND);
    return flags | (strchr(mode, 'x') ? O_EXCL : 0) | (strchr(mode, 'e') ? O_CLOEXEC : 0);
}

HOOK(FILE *, fopen, const char *path, const char *mode)
{
    int flags = flags_of_mode(mode);
    if (flags < 0) {
        uint64_t mask = signals_hold();
        FILE *stream = NEXT(fopen)(path, mode);
        signals_release(mask);
        return stream;
    }
    long fd = result_of(open_at(AT_FDCWD, path, flags, 0666, true));
    if (fd < 0)
        return NULL;
    bool updates = (flags & ACCESS_MODE) == O_RDWR;
    if (mode[0] == 'a' && !updates)
        RAW(lseek, fd, 0, SEEK_END);
    FILE *stream = fdopen((int)fd, (char[]){mode[0], updates ? '+' : '\0', '\0'});
    if (!stream)
        RAW(close, fd);
    return stream;
}
HOOK_ALIAS(fopen64, fopen);

/* A directory above the workspace opens as O_PATH, so that names from it lead where they should
 * while it lists nothing. What the run may list there takes an open of its own. */
HOOK(DIR *, fdopendir, int fd)
{
    long flags = RAW(fcntl, fd, F_GETFL);
    long listing = flags >= 0 && (flags & O_PATH) ? open_at(fd, ".", OPEN_TO_LIST, 0, false) : -1;
    if (listing >= 0) {
        RAW(dup3, listing, fd, O_CLOEXEC);
        RAW(close, listing);
    }
    return NEXT(fdopendir)(fd);
}

HOOK(DIR *, opendir, const char *path)
{
    long fd = result_of(open_at(AT_FDCWD, path, OPEN_TO_LIST, 0, false));
    DIR *directory = fd < 0 ? NULL : NEXT(fdopendir)((int)fd);
    if (fd >= 0 && !directory)
        RAW(close, fd);
    return directory;
}
