#include "common/darwin/compat.h"

#include <stdbool.h>

enum {
    SOCKET_FLAGS = SOCK_CLOEXEC | SOCK_NONBLOCK
};

/* Neither can fail on a descriptor that has just been made. */
static int with_flags(int fd, bool close_on_exec, bool non_blocking)
{
    if (fd >= 0) {
        (void)fcntl(fd, F_SETFD, close_on_exec ? FD_CLOEXEC : 0);
        (void)fcntl(fd, F_SETFL, non_blocking ? O_NONBLOCK : 0);
    }
    return fd;
}

static int as_socket(int fd, int flags)
{
    if (fd >= 0)
        (void)setsockopt(fd, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int));
    return with_flags(fd, flags & SOCK_CLOEXEC, flags & SOCK_NONBLOCK);
}

int compat_socket(int domain, int type, int protocol)
{
    return as_socket((socket)(domain, type & ~SOCKET_FLAGS, protocol), type);
}

int compat_socketpair(int domain, int type, int protocol, int ends[2])
{
    if ((socketpair)(domain, type & ~SOCKET_FLAGS, protocol, ends) != 0)
        return -1;
    as_socket(ends[0], type);
    as_socket(ends[1], type);
    return 0;
}

int compat_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags)
{
    return as_socket(accept(listener, address, size), flags);
}

int compat_pipe2(int ends[2], int flags)
{
    if (pipe(ends) != 0)
        return -1;
    with_flags(ends[0], flags & O_CLOEXEC, flags & O_NONBLOCK);
    with_flags(ends[1], flags & O_CLOEXEC, flags & O_NONBLOCK);
    return 0;
}

ssize_t compat_getrandom(void *bytes, size_t size, unsigned flags)
{
    (void)flags;
    arc4random_buf(bytes, size);
    return (ssize_t)size;
}

void *compat_memrchr(const void *bytes, int wanted, size_t size)
{
    while (size-- > 0)
        if (((const unsigned char *)bytes)[size] == (unsigned char)wanted)
            return (char *)bytes + size;
    return NULL;
}

void *compat_mempcpy(void *to, const void *from, size_t size)
{
    return (char *)memcpy(to, from, size) + size;
}

void compat_explicit_bzero(void *bytes, size_t size)
{
    for (volatile char *byte = bytes; size > 0; size--)
        *byte++ = 0;
}

void *compat_reallocarray(void *array, size_t count, size_t size)
{
    size_t total;
    if (!__builtin_mul_overflow(count, size, &total))
        return realloc(array, total);
    errno = ENOMEM;
    return NULL;
}

int compat_sigtimedwait(const sigset_t *set, void *info, const struct timespec *no_time)
{
    sigset_t pending;
    (void)info;
    (void)no_time;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++)
        if (sigismember(set, number) && sigismember(&pending, number))
            return sigwait(set, &number) == 0 ? number : -1;
    errno = EAGAIN;
    return -1;
}

int compat_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline)
{
    int error;
    while ((error = pthread_mutex_trylock(mutex)) == EBUSY) {
        if (time(NULL) > deadline->tv_sec)
            return ETIMEDOUT;
        usleep(1000);
    }
    return error;
}
