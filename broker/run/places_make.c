/* Making a run's directories, and removing them. */
#include "broker/run/plan.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "broker/run/state.h"
#include "common/path.h"
#include "common/scope.h"

static bool make_temporary(struct places *places)
{
    AUTO_FREE char *parent = path_parent(places->temporary);
    AUTO_FD int fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && state_make_directories(parent, &places->made))
        fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 || mkdirat(fd, path_last(places->temporary), 0700) != 0)
        return false;
    places->temporary_parent = scope_take_fd(&fd);
    return true;
}

/* The loader splits LD_PRELOAD at spaces and colons, and has no way to quote them. */
static bool give_preload_a_plain_name(struct places *places, struct failure *failure)
{
    if (!strpbrk(places->preload, " :$"))
        return true;
    AUTO_FREE char *link = path_join(places->temporary, ".preload.so");
    if (strpbrk(link, " :$") || symlink(places->preload, link) != 0)
        return failure_set(failure,
                           "%s cannot be preloaded: its path has a space, a colon or a $, and %s "
                           "cannot stand in for it; set TMPDIR and XDG_STATE_HOME to plain paths",
                           places->preload, link);
    scope_replace(&places->preload, scope_take((void *)&link));
    return true;
}

static bool make_all(struct places *places, struct failure *failure)
{
    if (!state_make_directories(places->state, &places->made))
        return failure_set(failure,
                           "cannot make %s: %s; set XDG_STATE_HOME to a writable directory",
                           places->state, strerror(errno));
    AUTO_FREE char *key_store = places->keys ? path_parent(places->keys) : NULL;
    if (key_store && !state_make_directories(key_store, &places->made))
        return failure_set(failure, "cannot make %s: %s", key_store, strerror(errno));
    if (!make_temporary(places))
        return failure_set(failure, "cannot make %s: %s", places->temporary, strerror(errno));
    if (!state_make_directories(places->cache, &places->made))
        return failure_set(failure, "cannot make %s: %s", places->cache, strerror(errno));
    /* The cache is granted, so a symlink left there would be a grant for wherever it leads. */
    AUTO_FREE char *real = realpath(places->cache, NULL);
    if (!real || strcmp(real, places->cache) != 0)
        return failure_set(failure, "%s must not be, or lie under, a symlink", places->cache);
    return give_preload_a_plain_name(places, failure);
}

bool places_make(struct places *places, struct failure *failure)
{
    mode_t mask = umask(077);
    bool made = make_all(places, failure);
    umask(mask);
    return made;
}

void places_remove_temporary(struct places *places)
{
    if (places->temporary_parent >= 0)
        remove_tree(places->temporary_parent, path_last(places->temporary));
    scope_close(&places->temporary_parent);
}

void places_unmake(const struct places *places)
{
    for (size_t i = places->made.count; i-- > 0;)
        rmdir(places->made.items[i]);
}
