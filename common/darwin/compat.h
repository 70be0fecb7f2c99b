/* What the portable code uses and macOS lacks. The compiler includes this before each file of the
 * postern program.
 *
 * Here a descriptor becomes close-on-exec in a second step. That is safe because postern executes
 * only one program, in a child that it forks before it has threads.
 */
#ifndef POSTERN_DARWIN_COMPAT_H
#define POSTERN_DARWIN_COMPAT_H

#include <crt_externs.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/retry.h"

#define environ (*_NSGetEnviron())
#define st_mtim st_mtimespec
#define O_PATH O_RDONLY
#define RENAME_NOREPLACE RENAME_EXCL
#define renameat2 renameatx_np

/* A process cannot be held to processors, so nothing is ever stored in one. */
typedef char cpu_set_t;

#define SOCK_CLOEXEC 0x10000000
#define SOCK_NONBLOCK 0x20000000
#define socket(domain, type, protocol) compat_socket(domain, type, protocol)
#define socketpair(domain, type, protocol, ends) compat_socketpair(domain, type, protocol, ends)
#define accept4 compat_accept4
#define pipe2 compat_pipe2
#define getrandom compat_getrandom
#define memrchr compat_memrchr
#define mempcpy compat_mempcpy
#define explicit_bzero compat_explicit_bzero
#define reallocarray compat_reallocarray
#define sigtimedwait compat_sigtimedwait
#define pthread_mutex_timedlock compat_mutex_timedlock

int compat_socket(int domain, int type, int protocol);
int compat_socketpair(int domain, int type, int protocol, int ends[2]);
int compat_accept4(int listener, struct sockaddr *address, socklen_t *size, int flags);
int compat_pipe2(int ends[2], int flags);
ssize_t compat_getrandom(void *bytes, size_t size, unsigned flags);
void *compat_memrchr(const void *bytes, int wanted, size_t size);
void *compat_mempcpy(void *to, const void *from, size_t size);
void compat_explicit_bzero(void *bytes, size_t size);
void *compat_reallocarray(void *array, size_t count, size_t size);
/* It takes a signal that is pending, and never waits. */
int compat_sigtimedwait(const sigset_t *set, void *info, const struct timespec *no_time);
int compat_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *deadline);

#endif
