/* Every other change to a file. */
#include "preload/preload.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <utime.h>

#define FORWARD(name, ...) ((int)result_of(forward(SYS_##name, ARGUMENTS(__VA_ARGS__))))

/* A function that is one system call: its name and parameters, then the call and its arguments. */
#define PARAMETERS(...) __VA_ARGS__
#define FORWARDED(name, parameters, ...)   \
    HOOK(int, name, PARAMETERS parameters) \
    {                                      \
        return FORWARD(__VA_ARGS__);       \
    }

/* Installers make sure of a file's directory by making it again. */
HOOK(int, mkdirat, int directory, const char *path, mode_t mode)
{
    if (open_foresees(0, directory, path, AT_SYMLINK_NOFOLLOW))
        return (int)result_of(-EEXIST);
    return FORWARD(mkdirat, directory, (long)path, mode);
}

HOOK(int, mkdir, const char *path, mode_t mode)
{
    return hook_mkdirat(AT_FDCWD, path, mode);
}

FORWARDED(mknodat, (int directory, const char *path, mode_t mode, dev_t device), mknodat, directory,
          (long)path, mode, (long)device)
FORWARDED(mknod, (const char *path, mode_t mode, dev_t device), mknodat, AT_FDCWD, (long)path, mode,
          (long)device)
FORWARDED(mkfifoat, (int directory, const char *path, mode_t mode), mknodat, directory, (long)path,
          mode | S_IFIFO)
FORWARDED(mkfifo, (const char *path, mode_t mode), mknodat, AT_FDCWD, (long)path, mode | S_IFIFO)

FORWARDED(unlinkat, (int directory, const char *path, int flags), unlinkat, directory, (long)path,
          flags)
FORWARDED(unlink, (const char *path), unlinkat, AT_FDCWD, (long)path, 0)
FORWARDED(rmdir, (const char *path), unlinkat, AT_FDCWD, (long)path, AT_REMOVEDIR)

HOOK(int, remove, const char *path)
{
    long result = forward(SYS_unlinkat, ARGUMENTS(AT_FDCWD, (long)path, 0));
    return result == -EISDIR ? FORWARD(unlinkat, AT_FDCWD, (long)path, AT_REMOVEDIR)
                             : (int)result_of(result);
}

FORWARDED(renameat2,
          (int from_directory, const char *from, int to_directory, const char *to, unsigned flags),
          renameat2, from_directory, (long)from, to_directory, (long)to, flags)
FORWARDED(renameat, (int from_directory, const char *from, int to_directory, const char *to),
          renameat2, from_directory, (long)from, to_directory, (long)to)
FORWARDED(rename, (const char *from, const char *to), renameat2, AT_FDCWD, (long)from, AT_FDCWD,
          (long)to)

FORWARDED(linkat,
          (int from_directory, const char *from, int to_directory, const char *to, int flags),
          linkat, from_directory, (long)from, to_directory, (long)to, flags)
FORWARDED(link, (const char *from, const char *to), linkat, AT_FDCWD, (long)from, AT_FDCWD,
          (long)to)
FORWARDED(symlinkat, (const char *target, int directory, const char *path), symlinkat, (long)target,
          directory, (long)path)
FORWARDED(symlink, (const char *target, const char *path), symlinkat, (long)target, AT_FDCWD,
          (long)path)
FORWARDED(truncate, (const char *path, off_t length), truncate, (long)path, length)
HOOK_ALIAS(truncate64, truncate);

HOOK(mode_t, umask, mode_t mask)
{
    forward_note_umask(mask & 0777);
    return (mode_t)RAW(umask, mask);
}

FORWARDED(fchmod, (int fd, mode_t mode), fchmod, fd, mode)
FORWARDED(fchmodat, (int directory, const char *path, mode_t mode, int flags), fchmodat2, directory,
          (long)path, mode, flags)
FORWARDED(chmod, (const char *path, mode_t mode), fchmodat, AT_FDCWD, (long)path, mode)
FORWARDED(lchmod, (const char *path, mode_t mode), fchmodat2, AT_FDCWD, (long)path, mode,
          AT_SYMLINK_NOFOLLOW)

/* Archivers give each file the owner that it has. Of a file that is open for writing and has only
 * just changed, and has no privileges for a chown to take away, not even the ctime would tell. */
static bool chown_changes_nothing(int fd, uid_t user, gid_t group)
{
    struct stat status = {0};
    struct timespec now = {0};
    if (RAW(fstat, fd, (long)&status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != user ||
        status.st_gid != group || (status.st_mode & (S_ISUID | S_ISGID | 0111)) ||
        RAW(geteuid, 0) != user || (RAW(fcntl, fd, F_GETFL) & O_ACCMODE) != O_WRONLY)
        return false;
    RAW(clock_gettime, CLOCK_REALTIME_COARSE, (long)&now);
    return status.st_ctim.tv_sec == now.tv_sec && status.st_ctim.tv_nsec >= now.tv_nsec;
}

HOOK(int, fchown, int fd, uid_t user, gid_t group)
{
    return chown_changes_nothing(fd, user, group) ? 0 : FORWARD(fchown, fd, user, group);
}

FORWARDED(fchownat, (int directory, const char *path, uid_t user, gid_t group, int flags), fchownat,
          directory, (long)path, user, group, flags)
FORWARDED(chown, (const char *path, uid_t user, gid_t group), fchownat, AT_FDCWD, (long)path, user,
          group)
FORWARDED(lchown, (const char *path, uid_t user, gid_t group), fchownat, AT_FDCWD, (long)path, user,
          group, AT_SYMLINK_NOFOLLOW)

HOOK(int, utimensat, int directory, const char *path, const struct timespec *times, int flags)
{
    return path ? FORWARD(utimensat, directory, (long)path, (long)times, flags)
                : (int)result_of(-EINVAL);
}

HOOK(int, futimens, int fd, const struct timespec *times)
{
    return fd >= 0 ? FORWARD(utimensat, fd, 0, (long)times) : (int)result_of(-EBADF);
}

static int set_timevals(int directory, const char *path, const struct timeval *values, int flags)
{
    struct timespec times[2];
    for (size_t i = 0; values && i < 2; i++) {
        if (values[i].tv_usec < 0 || values[i].tv_usec >= 1000000)
            return (int)result_of(-EINVAL);
        times[i] = (struct timespec){values[i].tv_sec, values[i].tv_usec * 1000};
    }
    return FORWARD(utimensat, directory, (long)path, values ? (long)times : 0, flags);
}

HOOK(int, futimesat, int directory, const char *path, const struct timeval *times)
{
    return set_timevals(directory, path, times, 0);
}

HOOK(int, utimes, const char *path, const struct timeval *times)
{
    return set_timevals(AT_FDCWD, path, times, 0);
}

HOOK(int, lutimes, const char *path, const struct timeval *times)
{
    return set_timevals(AT_FDCWD, path, times, AT_SYMLINK_NOFOLLOW);
}

HOOK(int, futimes, int fd, const struct timeval *times)
{
    return set_timevals(fd, NULL, times, 0);
}

HOOK(int, utime, const char *path, const struct utimbuf *times)
{
    if (!times)
        return set_timevals(AT_FDCWD, path, NULL, 0);
    return set_timevals(AT_FDCWD, path, (struct timeval[]){{times->actime, 0}, {times->modtime, 0}},
                        0);
}

FORWARDED(setxattr, (const char *path, const char *name, const void *value, size_t size, int flags),
          setxattr, (long)path, (long)name, (long)value, (long)size, flags)
FORWARDED(lsetxattr,
          (const char *path, const char *name, const void *value, size_t size, int flags),
          lsetxattr, (long)path, (long)name, (long)value, (long)size, flags)
FORWARDED(fsetxattr, (int fd, const char *name, const void *value, size_t size, int flags),
          fsetxattr, fd, (long)name, (long)value, (long)size, flags)
FORWARDED(removexattr, (const char *path, const char *name), removexattr, (long)path, (long)name)
FORWARDED(lremovexattr, (const char *path, const char *name), lremovexattr, (long)path, (long)name)
FORWARDED(fremovexattr, (int fd, const char *name), fremovexattr, fd, (long)name)
