/* Keeping this library in LD_PRELOAD when a program clears or replaces the variable.
 *
 * Where the variable was absent, it is given with a leading colon. The next program's copy of the
 * library takes that as the sign to remove it again, so `env -i env` still prints nothing.
 */
#include "preload/preload.h"

#include <string.h>
#include <unistd.h>

static const char VARIABLE[] = "LD_PRELOAD=";

const char *environment_find(char *const *environment, const char *prefix)
{
    size_t length = strlen(prefix);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, length) == 0)
            return *environment + length;
    return NULL;
}

bool environment_has_preload(char *const *environment)
{
    const char *value = environment_find(environment, VARIABLE);
    return value && strstr(value, own_path());
}

const char *environment_preloads(char *const *environment)
{
    const char *value = environment_find(environment, VARIABLE);
    return value ? value : "";
}

long with_preload(char *const *environment, long (*start)(char *const *, const void *),
                  const void *context)
{
    if (environment_has_preload(environment))
        return start(environment, context);

    const char *others = environment_preloads(environment);
    char entry[sizeof VARIABLE + strlen(others) + 1 + strlen(own_path())];
    stpcpy(stpcpy(stpcpy(stpcpy(entry, VARIABLE), others), ":"), own_path());

    size_t count = 0;
    while (environment && environment[count])
        count++;
    char *copy[count + 2];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (strncmp(environment[i], VARIABLE, sizeof VARIABLE - 1) != 0)
            copy[kept++] = environment[i];
    copy[kept++] = entry;
    copy[kept] = NULL;
    return start(copy, context);
}

/* Also learns the library's path, which takes a lock that a forked child might find held. */
__attribute__((constructor)) static void hide_restored_variable(void)
{
    const char *path = own_path();
    const char *value = environment_find(environ, VARIABLE);
    if (!value || value[0] != ':' || strcmp(value + 1, path) != 0)
        return;
    char **kept = environ;
    for (char **entry = environ; *entry; entry++)
        if (*entry + sizeof VARIABLE - 1 != value)
            *kept++ = *entry;
    *kept = NULL;
}

/* AddressSanitizer refuses to start unless it was loaded first. */
HOOK(const char *, __asan_default_options, void)
{
    return "verify_asan_link_order=0";
}
