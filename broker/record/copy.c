#include "broker/record/copy.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#include "common/inode.h"
#include "common/memory.h"
#include "common/scope.h"

enum {
    OPEN_FLAGS = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
    READER_WAIT_MS = 2000,
    READER_POLL_MS = 10,
};

static bool refuse(const struct copy *copy, const char *cause, struct failure *failure)
{
    return failure_set(failure, "--log %s: %s", copy->path, cause);
}

int copy_descriptor_named(const char *path)
{
    static const char prefix[] = "/dev/fd/";
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    if (strncmp(path, prefix, strlen(prefix)) != 0)
        return -1;
    const char *digits = path + strlen(prefix);
    char *end = NULL;
    long number = strtol(digits, &end, 10);
    return end > digits && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

/* Reopening would fail for a socket, and for a file would give a second offset, so that these lines
 * and the command's output overwrite each other. */
static bool share_descriptor(struct copy *copy, int fd, struct failure *failure)
{
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
        return refuse(copy, "not open for writing", failure);
    copy->sink.fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return copy->sink.fd >= 0 || refuse(copy, strerror(errno), failure);
}

static bool is_fifo(const char *path)
{
    int saved = errno;
    struct stat status;
    bool fifo = stat(path, &status) == 0 && S_ISFIFO(status.st_mode);
    errno = saved;
    return fifo;
}

/* A FIFO's reader may have been started only just before postern. */
static bool open_existing(struct copy *copy, int flags)
{
    for (int waited = 0;; waited += READER_POLL_MS) {
        copy->sink.fd = open(copy->path, OPEN_FLAGS | flags);
        if (copy->sink.fd >= 0)
            return true;
        if (errno != ENXIO || waited >= READER_WAIT_MS || !is_fifo(copy->path))
            return false;
        (void)poll(NULL, 0, READER_POLL_MS);
    }
}

static bool refuse_errno(const struct copy *copy, struct failure *failure)
{
    bool unread = errno == ENXIO && is_fifo(copy->path);
    return refuse(copy, unread ? "nothing is reading this FIFO" : strerror(errno), failure);
}

/* A log often lies in the workspace, where an earlier run could have left a link to, say, a shell's
 * start-up file, and a run chooses much of what its log says. So a link may lead only to a stream.
 */
static bool open_through_link(struct copy *copy, struct failure *failure)
{
    struct stat status;
    if (!open_existing(copy, 0) || fstat(copy->sink.fd, &status) != 0)
        return refuse_errno(copy, failure);
    return S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode) ||
           refuse(copy, "is a symbolic link; name the file itself", failure);
}

static bool open_by_name(struct copy *copy, struct failure *failure)
{
    copy->sink.fd = open(copy->path, OPEN_FLAGS | O_CREAT | O_EXCL, 0600);
    copy->created = copy->sink.fd >= 0;
    if (copy->created || (errno == EEXIST && open_existing(copy, O_NOFOLLOW)))
        return true;
    return errno == ELOOP ? open_through_link(copy, failure) : refuse_errno(copy, failure);
}

bool copy_open(struct copy *copy, const char *path, struct failure *failure)
{
    *copy = (struct copy){.sink = SINK_INIT, .path = path, .size_before = -1};
    int shared = copy_descriptor_named(path);
    if (!(shared >= 0 ? share_descriptor(copy, shared, failure) : open_by_name(copy, failure)))
        return false;

    struct stat status;
    if (fstat(copy->sink.fd, &status) != 0)
        return refuse_errno(copy, failure);
    copy->sink.stream = !S_ISREG(status.st_mode);
    if (shared < 0 && !copy->sink.stream)
        copy->size_before = status.st_size;
    return true;
}

/* The same file, to read and to lock, or -1. The name is tried first, since on macOS /dev/fd gives
 * only a duplicate, which could not be read. */
static int open_anew(const struct copy *copy)
{
    const int flags = O_RDWR | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    struct stat opened;
    struct stat named;
    AUTO_FD int fd = copy->size_before >= 0 ? open(copy->path, flags | O_NOFOLLOW) : -1;
    if (fd >= 0 && fstat(fd, &named) == 0 && fstat(copy->sink.fd, &opened) == 0 &&
        inode_same(&named, &opened))
        return scope_take_fd(&fd);
    AUTO_FREE char *again = memory_format("/dev/fd/%d", copy->sink.fd);
    return open(again, flags);
}

void copy_chain(struct copy *copy, const char *state)
{
    sink_chain(&copy->sink, copy->sink.stream ? -1 : open_anew(copy));
    if (copy->sink.shared)
        copy->sink.tail.turn = open(state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

char *copy_real_path(const struct copy *copy)
{
    return copy->path && copy->size_before >= 0 ? realpath(copy->path, NULL) : NULL;
}

static bool take_back(const struct copy *copy)
{
    struct stat opened;
    struct stat named;
    if (fstat(copy->sink.fd, &opened) != 0)
        return false;
    bool as_before = opened.st_size == copy->size_before;
    if (!as_before && opened.st_size == copy->size_before + (off_t)copy->sink.size)
        as_before = ftruncate(copy->sink.fd, copy->size_before) == 0;

    if (as_before && copy->created && !copy->size_before && lstat(copy->path, &named) == 0 &&
        inode_same(&named, &opened))
        (void)unlink(copy->path);
    return as_before;
}

bool copy_undo(struct copy *copy)
{
    if (!copy->path || copy->size_before < 0)
        return false;
    sink_flush(&copy->sink);
    if (copy->sink.shared)
        tail_lock(&copy->sink.tail, copy->sink.patience_ms);
    bool undone = take_back(copy);
    if (copy->sink.shared)
        tail_unlock(&copy->sink.tail);
    return undone;
}
