/* What each directory above a change is to git. All of this needs the guard's lock. */
#ifndef POSTERN_HANDLERS_FILES_GUARD_LEVELS_H
#define POSTERN_HANDLERS_FILES_GUARD_LEVELS_H

#include "broker/policy/policy.h"
#include "common/hash.h"

struct level {
    char *path;
    bool is_git_directory;
    bool is_work_tree;
    bool is_unknown;
    struct policy *named[3]; /* by it as each of those, and by its submodules */

    UT_hash_handle hh;
    struct level *above;
    size_t depth; /* 1 in the root */
    bool is_stale;
};

/* The directories of recent changes, each after all that lie above it. A zeroed one is empty. */
struct levels {
    struct level *known;
    uint64_t since;
    struct level **way; /* to the path that was last asked about */
    size_t way_room;
    size_t way_length;
};

/* Fills in the way. It holds until the next of these calls. */
void levels_find(struct levels *levels, const struct policy *policy, const char *path);
/* That directory, and all beneath it. */
void levels_forget(struct levels *levels, const char *path);
void levels_clear(struct levels *levels);

#endif
