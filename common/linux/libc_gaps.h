/* What postern uses of glibc and musl lacks. Where configure finds a gap, every file is compiled
 * with this one included first. */
#ifndef POSTERN_LINUX_LIBC_GAPS_H
#define POSTERN_LINUX_LIBC_GAPS_H

#include "config.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/retry.h"

#if !HAVE_DECL_CLOSEFROM
static inline void closefrom(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = sysconf(_SC_OPEN_MAX); fd >= first; fd--)
        close((int)fd);
}
#endif

#if !HAVE_DECL_RENAMEAT2
#define RENAME_NOREPLACE (1 << 0)
#define RENAME_EXCHANGE (1 << 1)
#define RENAME_WHITEOUT (1 << 2)

static inline int renameat2(int from_fd, const char *from, int to_fd, const char *to,
                            unsigned flags)
{
    return (int)syscall(SYS_renameat2, from_fd, from, to_fd, to, flags);
}
#endif

#if !HAVE_DECL_STATX
#include <linux/stat.h>

static inline int statx(int fd, const char *path, int flags, unsigned mask, struct statx *status)
{
    return (int)syscall(SYS_statx, fd, path, flags, mask, status);
}
#endif

#if !HAVE_DECL_STRERRORNAME_NP
static inline const char *strerrorname_np(int error)
{
#define NAMED(name) [name] = #name
    /* clang-format off */
    static const char *const names[] = {
        [0] = "0",
        NAMED(EPERM), NAMED(ENOENT), NAMED(ESRCH), NAMED(EINTR), NAMED(EIO), NAMED(ENXIO),
        NAMED(E2BIG), NAMED(ENOEXEC), NAMED(EBADF), NAMED(ECHILD), NAMED(EAGAIN), NAMED(ENOMEM),
        NAMED(EACCES), NAMED(EFAULT), NAMED(ENOTBLK), NAMED(EBUSY), NAMED(EEXIST), NAMED(EXDEV),
        NAMED(ENODEV), NAMED(ENOTDIR), NAMED(EISDIR), NAMED(EINVAL), NAMED(ENFILE), NAMED(EMFILE),
        NAMED(ENOTTY), NAMED(ETXTBSY), NAMED(EFBIG), NAMED(ENOSPC), NAMED(ESPIPE), NAMED(EROFS),
        NAMED(EMLINK), NAMED(EPIPE), NAMED(EDOM), NAMED(ERANGE), NAMED(EDEADLK),
        NAMED(ENAMETOOLONG), NAMED(ENOLCK), NAMED(ENOSYS), NAMED(ENOTEMPTY), NAMED(ELOOP),
        NAMED(ENOMSG), NAMED(EIDRM), NAMED(ECHRNG), NAMED(EL2NSYNC), NAMED(EL3HLT), NAMED(EL3RST),
        NAMED(ELNRNG), NAMED(EUNATCH), NAMED(ENOCSI), NAMED(EL2HLT), NAMED(EBADE), NAMED(EBADR),
        NAMED(EXFULL), NAMED(ENOANO), NAMED(EBADRQC), NAMED(EBADSLT), NAMED(EBFONT), NAMED(ENOSTR),
        NAMED(ENODATA), NAMED(ETIME), NAMED(ENOSR), NAMED(ENONET), NAMED(ENOPKG), NAMED(EREMOTE),
        NAMED(ENOLINK), NAMED(EADV), NAMED(ESRMNT), NAMED(ECOMM), NAMED(EPROTO), NAMED(EMULTIHOP),
        NAMED(EDOTDOT), NAMED(EBADMSG), NAMED(EOVERFLOW), NAMED(ENOTUNIQ), NAMED(EBADFD),
        NAMED(EREMCHG), NAMED(ELIBACC), NAMED(ELIBBAD), NAMED(ELIBSCN), NAMED(ELIBMAX),
        NAMED(ELIBEXEC), NAMED(EILSEQ), NAMED(ERESTART), NAMED(ESTRPIPE), NAMED(EUSERS),
        NAMED(ENOTSOCK), NAMED(EDESTADDRREQ), NAMED(EMSGSIZE), NAMED(EPROTOTYPE),
        NAMED(ENOPROTOOPT), NAMED(EPROTONOSUPPORT), NAMED(ESOCKTNOSUPPORT), NAMED(EOPNOTSUPP),
        NAMED(EPFNOSUPPORT), NAMED(EAFNOSUPPORT), NAMED(EADDRINUSE), NAMED(EADDRNOTAVAIL),
        NAMED(ENETDOWN), NAMED(ENETUNREACH), NAMED(ENETRESET), NAMED(ECONNABORTED),
        NAMED(ECONNRESET), NAMED(ENOBUFS), NAMED(EISCONN), NAMED(ENOTCONN), NAMED(ESHUTDOWN),
        NAMED(ETOOMANYREFS), NAMED(ETIMEDOUT), NAMED(ECONNREFUSED), NAMED(EHOSTDOWN),
        NAMED(EHOSTUNREACH), NAMED(EALREADY), NAMED(EINPROGRESS), NAMED(ESTALE), NAMED(EUCLEAN),
        NAMED(ENOTNAM), NAMED(ENAVAIL), NAMED(EISNAM), NAMED(EREMOTEIO), NAMED(EDQUOT),
        NAMED(ENOMEDIUM), NAMED(EMEDIUMTYPE), NAMED(ECANCELED), NAMED(ENOKEY), NAMED(EKEYEXPIRED),
        NAMED(EKEYREVOKED), NAMED(EKEYREJECTED), NAMED(EOWNERDEAD), NAMED(ENOTRECOVERABLE),
        NAMED(ERFKILL), NAMED(EHWPOISON),
    };
    /* clang-format on */
#undef NAMED
    return (size_t)error < sizeof names / sizeof *names ? names[error] : NULL;
}
#endif

#ifndef __GLIBC__
/* musl keeps a leading "//", which no rule would match. */
static inline char *realpath_from_one_slash(const char *path, char *room)
{
    char *real = realpath(path, room);
    if (real && real[0] == '/' && real[1] == '/')
        memmove(real, real + 1, strlen(real));
    return real;
}
#define realpath(path, room) realpath_from_one_slash(path, room)

/* musl does not hand a script without "#!" to the shell. */
static inline int execvp_or_shell(const char *program, char *const *arguments)
{
    execvp(program, arguments);
    if (errno != ENOEXEC || !strchr(program, '/') || !arguments[0])
        return -1;
    size_t count = 1;
    while (arguments[count])
        count++;
    char *words[count + 2];
    words[0] = "/bin/sh";
    words[1] = (char *)program;
    memcpy(words + 2, arguments + 1, count * sizeof *words);
    return execv(words[0], words);
}
#define execvp(program, arguments) execvp_or_shell(program, arguments)
#endif

#endif
