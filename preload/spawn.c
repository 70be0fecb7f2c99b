/* posix_spawn, system and popen. Their exec traps, with signal handlers already reset, so all that
 * they need is an environment that has this library in it. */
#include "preload/preload.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int spawner(pid_t *pid, const char *path, const void *actions, const void *attributes,
                    char *const *arguments, char *const *environment);

struct spawn {
    spawner *real;
    pid_t *pid;
    const char *path;
    const void *actions;
    const void *attributes;
    char *const *arguments;
};

static long spawn_with(char *const *environment, const void *context)
{
    const struct spawn *spawn = context;
    return spawn->real(spawn->pid, spawn->path, spawn->actions, spawn->attributes, spawn->arguments,
                       environment);
}

#define SPAWN_HOOK(name)                                                                       \
    HOOK(int, name, pid_t *pid, const char *path, const void *actions, const void *attributes, \
         char *const *arguments, char *const *environment)                                     \
    {                                                                                          \
        struct spawn spawn = {NEXT(name), pid, path, actions, attributes, arguments};          \
        return (int)with_preload(environment, spawn_with, &spawn);                             \
    }

SPAWN_HOOK(posix_spawn)
SPAWN_HOOK(posix_spawnp)

/* system and popen take the process's own environment, which other threads may be reading. So the
 * shell that they start is made to start another, with the library. */
struct wrapped {
    const char *command;
    char *mapping;
    size_t size;
};

static char *put_quoted(char *out, const char *text)
{
    *out++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            out = stpcpy(out, "'\\'");
        *out++ = *text;
    }
    return stpcpy(out, "'");
}

static struct wrapped wrap(const char *command)
{
    if (!command || environment_has_preload(environ))
        return (struct wrapped){.command = command};
    const char *others = environment_preloads(environ);
    size_t size = 4 * (strlen(others) + strlen(own_path()) + strlen(command)) + 64;
    long mapping =
        RAW(mmap, 0, (long)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    if (mapping < 0)
        return (struct wrapped){.command = command};
    char *out = put_quoted(stpcpy((char *)mapping, "LD_PRELOAD="), others);
    out = put_quoted(stpcpy(out, ":"), own_path());
    stpcpy(put_quoted(stpcpy(out, " exec /bin/sh -c "), command), " sh");
    return (struct wrapped){(char *)mapping, (char *)mapping, size};
}

static void unwrap(const struct wrapped *wrapped)
{
    if (wrapped->mapping)
        RAW(munmap, (long)wrapped->mapping, (long)wrapped->size);
}

HOOK(int, system, const char *command)
{
    __attribute__((cleanup(unwrap))) struct wrapped wrapped = wrap(command);
    return NEXT(system)(wrapped.command);
}

HOOK(FILE *, popen, const char *command, const char *mode)
{
    __attribute__((cleanup(unwrap))) struct wrapped wrapped = wrap(command);
    return NEXT(popen)(wrapped.command, mode);
}
