/* Every other change to a file. */
#include "preload/preload.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <time.h>
#include <utime.h>

#define FORWARD(name, ...) ((int)result_of(forward(SYS_##name, ARGUMENTS(__VA_ARGS__))))

HOOK(int, mkdirat, int directory, const char *path, mode_t mode)
{
    return FORWARD(mkdirat, directory, (long)path, mode);
}

HOOK(int, mkdir, const char *path, mode_t mode)
{
    return FORWARD(mkdirat, AT_FDCWD, (long)path, mode);
}

HOOK(int, mknodat, int directory, const char *path, mode_t mode, dev_t device)
{
    return FORWARD(mknodat, directory, (long)path, mode, (long)device);
}

HOOK(int, mknod, const char *path, mode_t mode, dev_t device)
{
    return FORWARD(mknodat, AT_FDCWD, (long)path, mode, (long)device);
}

HOOK(int, mkfifoat, int directory, const char *path, mode_t mode)
{
    return FORWARD(mknodat, directory, (long)path, mode | S_IFIFO);
}

HOOK(int, mkfifo, const char *path, mode_t mode)
{
    return FORWARD(mknodat, AT_FDCWD, (long)path, mode | S_IFIFO);
}

HOOK(int, unlinkat, int directory, const char *path, int flags)
{
    return FORWARD(unlinkat, directory, (long)path, flags);
}

HOOK(int, unlink, const char *path)
{
    return FORWARD(unlinkat, AT_FDCWD, (long)path, 0);
}

HOOK(int, rmdir, const char *path)
{
    return FORWARD(unlinkat, AT_FDCWD, (long)path, AT_REMOVEDIR);
}

HOOK(int, remove, const char *path)
{
    long result = forward(SYS_unlinkat, ARGUMENTS(AT_FDCWD, (long)path, 0));
    return result == -EISDIR ? FORWARD(unlinkat, AT_FDCWD, (long)path, AT_REMOVEDIR)
                             : (int)result_of(result);
}

HOOK(int, renameat2, int from_directory, const char *from, int to_directory, const char *to,
     unsigned flags)
{
    return FORWARD(renameat2, from_directory, (long)from, to_directory, (long)to, flags);
}

HOOK(int, renameat, int from_directory, const char *from, int to_directory, const char *to)
{
    return FORWARD(renameat2, from_directory, (long)from, to_directory, (long)to);
}

HOOK(int, rename, const char *from, const char *to)
{
    return FORWARD(renameat2, AT_FDCWD, (long)from, AT_FDCWD, (long)to);
}

HOOK(int, linkat, int from_directory, const char *from, int to_directory, const char *to, int flags)
{
    return FORWARD(linkat, from_directory, (long)from, to_directory, (long)to, flags);
}

HOOK(int, link, const char *from, const char *to)
{
    return FORWARD(linkat, AT_FDCWD, (long)from, AT_FDCWD, (long)to);
}

HOOK(int, symlinkat, const char *target, int directory, const char *path)
{
    return FORWARD(symlinkat, (long)target, directory, (long)path);
}

HOOK(int, symlink, const char *target, const char *path)
{
    return FORWARD(symlinkat, (long)target, AT_FDCWD, (long)path);
}

HOOK(int, truncate, const char *path, off_t length)
{
    return FORWARD(truncate, (long)path, length);
}
HOOK_ALIAS(truncate64, truncate);

HOOK(mode_t, umask, mode_t mask)
{
    forward_note_umask(mask & 0777);
    return (mode_t)RAW(umask, mask);
}

HOOK(int, fchmod, int fd, mode_t mode)
{
    return FORWARD(fchmod, fd, mode);
}

HOOK(int, fchmodat, int directory, const char *path, mode_t mode, int flags)
{
    return FORWARD(fchmodat2, directory, (long)path, mode, flags);
}

HOOK(int, chmod, const char *path, mode_t mode)
{
    return FORWARD(fchmodat, AT_FDCWD, (long)path, mode);
}

HOOK(int, lchmod, const char *path, mode_t mode)
{
    return FORWARD(fchmodat2, AT_FDCWD, (long)path, mode, AT_SYMLINK_NOFOLLOW);
}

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

HOOK(int, fchownat, int directory, const char *path, uid_t user, gid_t group, int flags)
{
    return FORWARD(fchownat, directory, (long)path, user, group, flags);
}

HOOK(int, chown, const char *path, uid_t user, gid_t group)
{
    return FORWARD(fchownat, AT_FDCWD, (long)path, user, group);
}

HOOK(int, lchown, const char *path, uid_t user, gid_t group)
{
    return FORWARD(fchownat, AT_FDCWD, (long)path, user, group, AT_SYMLINK_NOFOLLOW);
}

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

HOOK(int, setxattr, const char *path, const char *name, const void *value, size_t size, int flags)
{
    return FORWARD(setxattr, (long)path, (long)name, (long)value, (long)size, flags);
}

HOOK(int, lsetxattr, const char *path, const char *name, const void *value, size_t size, int flags)
{
    return FORWARD(lsetxattr, (long)path, (long)name, (long)value, (long)size, flags);
}

HOOK(int, fsetxattr, int fd, const char *name, const void *value, size_t size, int flags)
{
    return FORWARD(fsetxattr, fd, (long)name, (long)value, (long)size, flags);
}

HOOK(int, removexattr, const char *path, const char *name)
{
    return FORWARD(removexattr, (long)path, (long)name);
}

HOOK(int, lremovexattr, const char *path, const char *name)
{
    return FORWARD(lremovexattr, (long)path, (long)name);
}

HOOK(int, fremovexattr, int fd, const char *name)
{
    return FORWARD(fremovexattr, fd, (long)name);
}
