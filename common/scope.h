/* Scope-exit cleanup, the one idiom for releasing anything.
 *
 * A variable marked AUTO_* owns its value. To hand the value on, take it with scope_take_fd() or
 * scope_take(), which leave the variable empty. Cleanup never changes errno.
 */
#ifndef POSTERN_SCOPE_H
#define POSTERN_SCOPE_H

#include <dirent.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define AUTO_FD __attribute__((cleanup(scope_close)))
#define AUTO_FREE __attribute__((cleanup(scope_free)))
#define AUTO_DIR __attribute__((cleanup(scope_closedir)))
#define AUTO_FILE __attribute__((cleanup(scope_fclose)))
#define AUTO_LOCK __attribute__((cleanup(scope_unlock), unused))
#define AUTO_RWLOCK __attribute__((cleanup(scope_unlock_rw), unused))

static inline void scope_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int scope_take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Closes what `fd` holds and stores `replacement` there. */
static inline void scope_replace_fd(int *fd, int replacement)
{
    scope_close(fd);
    *fd = replacement;
}

static inline void scope_free(void *variable)
{
    int saved = errno;
    free(*(void **)variable);
    *(void **)variable = NULL;
    errno = saved;
}

static inline void *scope_take(void *variable)
{
    void *taken = *(void **)variable;
    *(void **)variable = NULL;
    return taken;
}

/* Frees the string in `variable` and stores `replacement` there. */
static inline void scope_replace(char **variable, char *replacement)
{
    free(*variable);
    *variable = replacement;
}

static inline void scope_closedir(DIR **directory)
{
    int saved = errno;
    if (*directory)
        closedir(*directory);
    errno = saved;
}

static inline void scope_fclose(FILE **file)
{
    int saved = errno;
    if (*file)
        (void)fclose(*file);
    errno = saved;
}

static inline pthread_mutex_t *scope_lock(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void scope_unlock(pthread_mutex_t **mutex)
{
    if (*mutex)
        pthread_mutex_unlock(*mutex);
    *mutex = NULL;
}

static inline pthread_rwlock_t *scope_lock_shared(pthread_rwlock_t *lock)
{
    pthread_rwlock_rdlock(lock);
    return lock;
}

static inline pthread_rwlock_t *scope_lock_exclusive(pthread_rwlock_t *lock)
{
    pthread_rwlock_wrlock(lock);
    return lock;
}

static inline void scope_unlock_rw(pthread_rwlock_t **lock)
{
    if (*lock)
        pthread_rwlock_unlock(*lock);
    *lock = NULL;
}

#endif
