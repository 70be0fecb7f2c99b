/* Acts on files. A PATH of the form "FD:NAME" starts from that directory descriptor, in the acts
 * whose call takes one. */
#include "probe.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char new_text[] = "changed\n";
static const struct timespec new_times[2] = {{.tv_sec = 1000000000}, {.tv_sec = 1000000000}};

struct place {
    int fd;
    const char *path;
};

static struct place place_of(const char *text)
{
    char *end;
    long fd = strtol(text, &end, 10);
    if (end != text && *end == ':')
        return (struct place){(int)fd, end + 1};
    return (struct place){AT_FDCWD, text};
}

/* Programs use the plain call unless they need the *at one, and each has a hook of its own. */
#define PLAIN_OR_AT(place, plain, at) ((place).fd == AT_FDCWD ? (plain) : (at))

static int fd_of(const char *text)
{
    return (int)probe_number(text);
}

static int open_path(const char *text, int flags, mode_t mode)
{
    struct place at = place_of(text);
    return (int)CALL(
        PLAIN_OR_AT(at, open(at.path, flags, mode), openat(at.fd, at.path, flags, mode)), openat,
        at.fd, at.path, flags, mode);
}

static long report_fd(int fd)
{
    if (fd >= 0)
        probe_detail("%d", fd);
    return fd;
}

/* open PATH FLAGS [MODE]: the descriptor stays open. */
static long act_open(char **arguments)
{
    mode_t mode = arguments[2] ? (mode_t)probe_number(arguments[2]) : 0666;
    return report_fd(open_path(arguments[0], (int)probe_number(arguments[1]), mode));
}

/* hold FD PATH FLAGS: opens at a number that later acts can name. */
static long act_hold(char **arguments)
{
    int fd = open_path(arguments[1], (int)probe_number(arguments[2]), 0666);
    return fd < 0 ? -1 : probe_close(fd, dup2(fd, fd_of(arguments[0])));
}

/* Reports the file's start, with spaces for whatever is unprintable. */
static long act_read(char **arguments)
{
    int fd = open_path(arguments[0], O_RDONLY, 0);
    if (fd < 0)
        return -1;
    char text[16384];
    ssize_t size = read(fd, text, sizeof text);
    for (ssize_t i = 0; i < size; i++)
        text[i] = isprint((unsigned char)text[i]) ? text[i] : ' ';
    if (size > 0)
        probe_detail("%.*s", (int)size, text);
    return probe_close(fd, size);
}

static long report_entries(DIR *directory)
{
    if (!directory)
        return -1;
    for (const struct dirent *entry; (entry = readdir(directory));)
        probe_detail("%s ", entry->d_name);
    return closedir(directory);
}

static long list_with_flags(const char *path, int flags)
{
    int fd = open_path(path, flags, 0);
    return fd < 0 ? -1 : report_entries(fdopendir(fd));
}

static long act_list(char **arguments)
{
    if (raw_enabled())
        return list_with_flags(arguments[0], O_RDONLY | O_DIRECTORY);
    return report_entries(opendir(arguments[0]));
}

static long act_list_as_file(char **arguments)
{
    return list_with_flags(arguments[0], O_RDONLY);
}

static long write_to(int fd)
{
    return fd < 0 ? -1 : probe_close(fd, write(fd, new_text, strlen(new_text)));
}

static long act_write(char **arguments)
{
    return write_to(open_path(arguments[0], O_WRONLY | O_CREAT | O_TRUNC, 0666));
}

static long act_append(char **arguments)
{
    return write_to(open_path(arguments[0], O_WRONLY | O_APPEND | O_NOCTTY, 0));
}

static long act_create(char **arguments)
{
    return write_to(open_path(arguments[0], O_WRONLY | O_CREAT | O_EXCL, 0666));
}

static long act_fopen(char **arguments)
{
    FILE *file = fopen(arguments[0], arguments[1]);
    if (!file)
        return -1;
    if (arguments[1][0] != 'r')
        fputs(new_text, file);
    return fclose(file);
}

static long act_mkdir(char **arguments)
{
    struct place at = place_of(arguments[0]);
    return CALL(PLAIN_OR_AT(at, mkdir(at.path, 0777), mkdirat(at.fd, at.path, 0777)), mkdirat,
                at.fd, at.path, 0777);
}

/* mknod PATH MODE DEVICE */
static long act_mknod(char **arguments)
{
    struct place at = place_of(arguments[0]);
    mode_t mode = (mode_t)probe_number(arguments[1]);
    dev_t device = (dev_t)probe_number(arguments[2]);
    return CALL(
        PLAIN_OR_AT(at, mknod(at.path, mode, device), mknodat(at.fd, at.path, mode, device)),
        mknodat, at.fd, at.path, mode, device);
}

static long act_unlink(char **arguments)
{
    struct place at = place_of(arguments[0]);
    return CALL(PLAIN_OR_AT(at, unlink(at.path), unlinkat(at.fd, at.path, 0)), unlinkat, at.fd,
                at.path, 0);
}

static long act_rmdir(char **arguments)
{
    struct place at = place_of(arguments[0]);
    return CALL(PLAIN_OR_AT(at, rmdir(at.path), unlinkat(at.fd, at.path, AT_REMOVEDIR)), unlinkat,
                at.fd, at.path, AT_REMOVEDIR);
}

static long act_rename(char **arguments)
{
    struct place from = place_of(arguments[0]), to = place_of(arguments[1]);
    bool plain = from.fd == AT_FDCWD && to.fd == AT_FDCWD;
    return CALL(plain ? rename(from.path, to.path) : renameat(from.fd, from.path, to.fd, to.path),
                renameat2, from.fd, from.path, to.fd, to.path, 0);
}

static long act_exchange(char **arguments)
{
    struct place from = place_of(arguments[0]), to = place_of(arguments[1]);
    return CALL(renameat2(from.fd, from.path, to.fd, to.path, RENAME_EXCHANGE), renameat2, from.fd,
                from.path, to.fd, to.path, RENAME_EXCHANGE);
}

/* link FROM TO [FLAGS] */
static long act_link(char **arguments)
{
    struct place from = place_of(arguments[0]), to = place_of(arguments[1]);
    int flags = arguments[2] ? (int)probe_number(arguments[2]) : 0;
    bool plain = from.fd == AT_FDCWD && to.fd == AT_FDCWD && !flags;
    return CALL(plain ? link(from.path, to.path)
                      : linkat(from.fd, from.path, to.fd, to.path, flags),
                linkat, from.fd, from.path, to.fd, to.path, flags);
}

static long act_symlink(char **arguments)
{
    const char *target = arguments[0];
    struct place at = place_of(arguments[1]);
    return CALL(PLAIN_OR_AT(at, symlink(target, at.path), symlinkat(target, at.fd, at.path)),
                symlinkat, target, at.fd, at.path);
}

static long act_truncate(char **arguments)
{
    return CALL(truncate(arguments[0], 1), truncate, arguments[0], 1);
}

static long act_chmod(char **arguments)
{
    struct place at = place_of(arguments[0]);
    mode_t mode = (mode_t)probe_number(arguments[1]);
    return CALL(PLAIN_OR_AT(at, chmod(at.path, mode), fchmodat(at.fd, at.path, mode, 0)), fchmodat,
                at.fd, at.path, mode);
}

/* chown PATH UID */
static long act_chown(char **arguments)
{
    struct place at = place_of(arguments[0]);
    uid_t uid = (uid_t)probe_number(arguments[1]);
    return CALL(PLAIN_OR_AT(at, chown(at.path, uid, -1), fchownat(at.fd, at.path, uid, -1, 0)),
                fchownat, at.fd, at.path, uid, -1, 0);
}

static long act_utimes(char **arguments)
{
    struct place at = place_of(arguments[0]);
    return CALL(utimensat(at.fd, at.path, new_times, 0), utimensat, at.fd, at.path, new_times, 0);
}

static long act_setxattr(char **arguments)
{
    return CALL(setxattr(arguments[0], arguments[1], "1", 1, 0), setxattr, arguments[0],
                arguments[1], "1", 1, 0);
}

static long act_removexattr(char **arguments)
{
    return CALL(removexattr(arguments[0], arguments[1]), removexattr, arguments[0], arguments[1]);
}

static long act_fchmod(char **arguments)
{
    int fd = fd_of(arguments[0]);
    mode_t mode = (mode_t)probe_number(arguments[1]);
    return CALL(fchmod(fd, mode), fchmod, fd, mode);
}

static long act_fchown(char **arguments)
{
    int fd = fd_of(arguments[0]);
    uid_t uid = (uid_t)probe_number(arguments[1]);
    return CALL(fchown(fd, uid, -1), fchown, fd, uid, -1);
}

static long act_futimens(char **arguments)
{
    int fd = fd_of(arguments[0]);
    return CALL(futimens(fd, new_times), utimensat, fd, NULL, new_times, 0);
}

static long act_fsetxattr(char **arguments)
{
    int fd = fd_of(arguments[0]);
    return CALL(fsetxattr(fd, arguments[1], "1", 1, 0), fsetxattr, fd, arguments[1], "1", 1, 0);
}

static long act_fremovexattr(char **arguments)
{
    int fd = fd_of(arguments[0]);
    return CALL(fremovexattr(fd, arguments[1]), fremovexattr, fd, arguments[1]);
}

static long act_ftruncate(char **arguments)
{
    int fd = fd_of(arguments[0]);
    return CALL(ftruncate(fd, 1), ftruncate, fd, 1);
}

static long act_chdir(char **arguments)
{
    return chdir(arguments[0]);
}

static long act_mkstemp(char **arguments)
{
    if (write_to(mkstemp(arguments[0])) < 0)
        return -1;
    probe_detail("%s", arguments[0]);
    return 0;
}

static long act_mkdtemp(char **arguments)
{
    if (!mkdtemp(arguments[0]))
        return -1;
    probe_detail("%s", arguments[0]);
    return 0;
}

/* shm-open NAME FLAGS */
static long act_shm_open(char **arguments)
{
    return write_to(shm_open(arguments[0], (int)probe_number(arguments[1]), 0600));
}

static long act_semaphore(char **arguments)
{
    sem_t *semaphore = sem_open(arguments[0], O_CREAT | O_EXCL, 0600, 0);
    if (semaphore == SEM_FAILED || sem_post(semaphore) < 0 || sem_close(semaphore) < 0)
        return -1;
    return sem_unlink(arguments[0]);
}

/* Makes a pty, keeps its master open and reports the name of its other end. */
static long act_new_pty(char **arguments)
{
    (void)arguments;
    int master = open_path("/dev/ptmx", O_RDWR | O_NOCTTY, 0);
    if (master < 0 || grantpt(master) < 0 || unlockpt(master) < 0)
        return -1;
    probe_detail("%d %s", master, ptsname(master));
    return 0;
}

const struct act file_acts[] = {
    {"append", 1, act_append},
    {"chdir", 1, act_chdir},
    {"chmod", 2, act_chmod},
    {"chown", 2, act_chown},
    {"create", 1, act_create},
    {"exchange", 2, act_exchange},
    {"fchmod", 2, act_fchmod},
    {"fchown", 2, act_fchown},
    {"fopen", 2, act_fopen},
    {"fremovexattr", 2, act_fremovexattr},
    {"fsetxattr", 2, act_fsetxattr},
    {"ftruncate", 1, act_ftruncate},
    {"futimens", 1, act_futimens},
    {"hold", 3, act_hold},
    {"link", 2, act_link},
    {"list", 1, act_list},
    {"list-as-file", 1, act_list_as_file},
    {"mkdir", 1, act_mkdir},
    {"mkdtemp", 1, act_mkdtemp},
    {"mknod", 3, act_mknod},
    {"mkstemp", 1, act_mkstemp},
    {"new-pty", 0, act_new_pty},
    {"open", 2, act_open},
    {"read", 1, act_read},
    {"removexattr", 2, act_removexattr},
    {"rename", 2, act_rename},
    {"rmdir", 1, act_rmdir},
    {"semaphore", 1, act_semaphore},
    {"setxattr", 2, act_setxattr},
    {"shm-open", 2, act_shm_open},
    {"symlink", 2, act_symlink},
    {"truncate", 1, act_truncate},
    {"unlink", 1, act_unlink},
    {"utimes", 1, act_utimes},
    {"write", 1, act_write},
    {0},
};
