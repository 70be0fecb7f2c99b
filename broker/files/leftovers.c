#include "broker/files/files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>

#include "common/scope.h"

/* Someone else may use the name later, and be given the same inode number. */
struct entry {
    uint64_t inode;
    int64_t born_seconds;
    uint64_t born_nanoseconds;
    uint64_t path_size;
};

static bool describe(const char *path, struct entry *entry)
{
    struct statx status = {0};
    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0)
        return false;
    *entry = (struct entry){status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec,
                            strlen(path) + 1};
    return true;
}

int leftovers_new(void)
{
    AUTO_FD int fd = memfd_create("postern-leftovers", MFD_CLOEXEC);
    return fd < 0 || fcntl(fd, F_SETFL, O_APPEND) != 0 ? -1 : scope_take_fd(&fd);
}

void leftovers_note(int leftovers, const char *path)
{
    struct entry entry;
    if (describe(path, &entry) &&
        writev(leftovers, (struct iovec[]){{&entry, sizeof entry}, {(void *)path, entry.path_size}},
               2) < 0)
        unlink(path);
}

void leftovers_visit(int leftovers, void (*visit)(const char *path))
{
    struct entry noted;
    struct entry present;
    char path[PATH_MAX];
    for (off_t offset = 0; pread(leftovers, &noted, sizeof noted, offset) == sizeof noted;
         offset += (off_t)(sizeof noted + noted.path_size))
        if (noted.path_size <= sizeof path &&
            pread(leftovers, path, noted.path_size, offset + (off_t)sizeof noted) ==
                (ssize_t)noted.path_size &&
            describe(path, &present) && memcmp(&noted, &present, sizeof noted) == 0)
            visit(path);
}
