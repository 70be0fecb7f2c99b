/* Devices whose meaning depends on who opens them: /dev/tty, /dev/ptmx and pseudo-terminals. */
#include "broker/files/files.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include "broker/caller/process.h"
#include "common/scope.h"

enum {
    PTY_MAJOR = 136,
    PTY_PATH_SIZE = 32
};

static const char *pty_path(unsigned number, char path[PTY_PATH_SIZE])
{
    (void)snprintf(path, PTY_PATH_SIZE, "/dev/pts/%u", number);
    return path;
}

static struct answer open_own_pty(struct files *files, const struct request *request,
                                  unsigned number, int flags)
{
    char path[PTY_PATH_SIZE];
    struct stat status;
    AUTO_FD int pty = open(pty_path(number, path), O_PATH | O_CLOEXEC);
    if (pty < 0 || fstat(pty, &status) != 0 || !owned_has(files->judge->owned, &status))
        return answer_errno(ENXIO);
    return files_reopen(request, pty, flags, false);
}

static struct answer open_controlling_terminal(struct files *files, const struct request *request,
                                               const struct place *place)
{
    struct process_kin theirs;
    struct process_kin ours;
    if (!process_read_kin(caller_identity(request->caller)->pid, &theirs) || !theirs.terminal)
        return answer_errno(ENXIO);
    if (process_read_kin(getpid(), &ours) && ours.terminal == theirs.terminal)
        return files_reopen(request, place->object, request->flags, false);
    if (major(theirs.terminal) != PTY_MAJOR)
        return answer_errno(ENXIO);
    return open_own_pty(files, request, minor(theirs.terminal), request->flags);
}

static struct answer open_master(struct files *files, const struct request *request,
                                 const struct place *place)
{
    struct answer answer = files_reopen(request, place->object, request->flags, false);
    unsigned number;
    char path[PTY_PATH_SIZE];
    if (answer.fd >= 0 && ioctl(answer.fd, TIOCGPTN, &number) == 0)
        owned_claim(files->judge->owned, AT_FDCWD, pty_path(number, path));
    return answer;
}

struct answer files_open_device(struct files *files, const struct request *request,
                                const struct place *place)
{
    if (place->status.st_rdev == makedev(5, 0))
        return open_controlling_terminal(files, request, place);
    if (place->status.st_rdev == makedev(5, 2))
        return open_master(files, request, place);
    struct answer answer = files_reopen(request, place->object, request->flags, true);
    if (answer.fd >= 0 && major(place->status.st_rdev) == PTY_MAJOR && !(request->flags & O_NOCTTY))
        answer.kind = ANSWER_TERMINAL;
    return answer;
}

struct answer files_open_terminal_peer(struct files *files, const struct request *request)
{
    AUTO_FD int master = caller_copy_fd(request->caller, (int)request->raw[0]);
    unsigned number;
    if (master < 0 || ioctl(master, TIOCGPTN, &number) != 0)
        return answer_errno(errno);
    int flags = (int)request->raw[2] & (O_RDWR | O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return open_own_pty(files, request, number, flags);
}
