/* The exec family. libc's variants call execve internally, where no hook sees it, so each is
 * written out here. */
#include "preload/preload.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    ARGUMENTS_SHOWN = 1024 /* bytes; where a rule needs the rest, the trap reads it */
};

struct launch {
    int directory;
    const char *path;
    char *const *arguments;
    int flags;
};

/* The leading arguments. A trace is shown that there were more. */
static size_t put_arguments(char row[ARGUMENTS_SHOWN], char *const *argument)
{
    static const char more[] = "...";
    size_t size = 0;
    for (; argument && *argument; argument++) {
        size_t length = strlen(*argument) + 1;
        if (length > ARGUMENTS_SHOWN - sizeof more - size) {
            memcpy(row + size, more, sizeof more);
            return size + (ring_find() ? sizeof more : 0);
        }
        memcpy(row + size, *argument, length);
        size += length;
    }
    return size;
}

static long launch_by(long number, const long raw[6], char *const *arguments)
{
    /* A trap costs less than opening a channel, and shows a trace the whole argument list. */
    if ((!channel_is_open() || ring_find()) && RAW(prctl, PR_GET_DUMPABLE) == 1)
        return number == SYS_execve ? forward_named(number, raw) : forward_by_trap(number, raw);
    char row[ARGUMENTS_SHOWN];
    return forward_with(number, raw, wire_bytes(row, put_arguments(row, arguments)), false);
}

static long launch_with(char *const *environment, const void *context)
{
    const struct launch *launch = context;
    long path = (long)launch->path;
    long arguments = (long)launch->arguments;
    if (launch->directory == AT_FDCWD && !launch->flags)
        return launch_by(SYS_execve, ARGUMENTS(path, arguments, (long)environment),
                         launch->arguments);
    return launch_by(
        SYS_execveat,
        ARGUMENTS(launch->directory, path, arguments, (long)environment, launch->flags),
        launch->arguments);
}

static long execute(const char *path, char *const *arguments, char *const *environment)
{
    /* Searching PATH mostly finds nothing, and that needs no verdict. */
    if (RAW(faccessat, AT_FDCWD, (long)path, F_OK) == -ENOENT) {
        report_missing_program(path);
        return -ENOENT;
    }
    return with_preload(environment, launch_with, &(struct launch){AT_FDCWD, path, arguments, 0});
}

/* A file that the kernel does not recognise is a shell script. */
static long execute_or_interpret(const char *path, char *const *arguments, char *const *environment)
{
    long error = execute(path, arguments, environment);
    if (error != -ENOEXEC)
        return error;
    size_t count = 0;
    while (arguments[0] && arguments[count + 1])
        count++;
    char *with_shell[count + 3];
    with_shell[0] = "/bin/sh";
    with_shell[1] = (char *)path;
    memcpy(with_shell + 2, arguments + 1, count * sizeof *arguments);
    with_shell[count + 2] = NULL;
    return execute(with_shell[0], with_shell, environment);
}

static long execute_in(const char *directory, size_t length, const char *name,
                       char *const *arguments, char *const *environment)
{
    if (length >= PATH_MAX)
        return -ENOENT;
    char path[length + strlen(name) + 2];
    memcpy(path, directory, length);
    path[length] = '/';
    stpcpy(path + length + (length > 0), name);
    return execute_or_interpret(path, arguments, environment);
}

static long execute_from_path(const char *name, char *const *arguments, char *const *environment)
{
    if (!name[0] || strnlen(name, NAME_MAX + 1) > NAME_MAX || strchr(name, '/'))
        return execute_or_interpret(name, arguments, environment);
    const char *search = environment_find(environ, "PATH=");
    long outcome = -ENOENT;
    for (search = search ? search : "/bin:/usr/bin";; search++) {
        size_t length = strcspn(search, ":");
        long error = execute_in(search, length, name, arguments, environment);
        if (error != -EACCES && error != -ENOENT && error != -ENOTDIR && error != -ESTALE &&
            error != -ENODEV && error != -ETIMEDOUT)
            return error;
        outcome = outcome == -EACCES ? outcome : error;
        search += length;
        if (!*search)
            return outcome;
    }
}

HOOK(int, execve, const char *path, char *const *arguments, char *const *environment)
{
    return (int)result_of(execute(path, arguments, environment));
}

HOOK(int, execv, const char *path, char *const *arguments)
{
    return (int)result_of(execute(path, arguments, environ));
}

HOOK(int, execvpe, const char *name, char *const *arguments, char *const *environment)
{
    return (int)result_of(execute_from_path(name, arguments, environment));
}

HOOK(int, execvp, const char *name, char *const *arguments)
{
    return (int)result_of(execute_from_path(name, arguments, environ));
}

HOOK(int, execveat, int directory, const char *path, char *const *arguments,
     char *const *environment, int flags)
{
    return (int)result_of(with_preload(environment, launch_with,
                                       &(struct launch){directory, path, arguments, flags}));
}

HOOK(int, fexecve, int fd, char *const *arguments, char *const *environment)
{
    if (fd < 0 || !arguments || !environment)
        return (int)result_of(-EINVAL);
    return hook_execveat(fd, "", arguments, environment, AT_EMPTY_PATH);
}

typedef long executor(const char *path, char *const *arguments, char *const *environment);

static int execute_list(executor *run, const char *path, const char *first, va_list rest,
                        bool ends_with_environment)
{
    size_t count = 0;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return (int)result_of(
        run(path, arguments, ends_with_environment ? va_arg(rest, char **) : environ));
}

#define LIST_HOOK(name, run, ends_with_environment)                               \
    HOOK(int, name, const char *path, const char *first, ...)                     \
    {                                                                             \
        va_list rest;                                                             \
        va_start(rest, first);                                                    \
        int result = execute_list(run, path, first, rest, ends_with_environment); \
        va_end(rest);                                                             \
        return result;                                                            \
    }

LIST_HOOK(execl, execute, false)
LIST_HOOK(execle, execute, true)
LIST_HOOK(execlp, execute_from_path, false)
