/* A caller's path, resolved and pinned. Decisions are taken on `path`; actions go through the
 * descriptors, which no later symlink or swap of the caller's memory can redirect. */
#ifndef POSTERN_HANDLERS_FILES_PLACE_H
#define POSTERN_HANDLERS_FILES_PLACE_H

#include <limits.h>
#include <sys/stat.h>

#include "broker/policy/policy.h"
#include "broker/sandbox/caller/caller.h"
#include "common/memory.h"

struct place {
    char *path; /* real */
    bool exists;
    struct stat status; /* if it exists */

    int parent;              /* -1 if the place was reached by descriptor */
    char name[NAME_MAX + 2]; /* in `parent`; it keeps a trailing slash, for the kernel's errno */
    bool trailing_slash;
    bool for_directory;      /* a directory is to be made or moved here */
    bool for_unnamed;        /* O_TMPFILE: the path is no name that the file will have */
    bool for_link;           /* a symlink is to be made here */
    enum draft draft;        /* the guard has checked the change, or will */
    bool dots;               /* the name is "." or ".." */
    int object;              /* -1 with RESOLVE_ENTRY, or if it does not exist */
    bool parent_is_borrowed; /* from the target, which must outlive the place */
    bool object_is_borrowed;

    struct strings aliases; /* the whole name as it stood at each symlink */
    bool through_links;
    bool anonymous;     /* a pipe, a socket, a memfd: it never had a name */
    bool unlinked;      /* from `path`; it may have other names */
    bool own_process;   /* in /proc, under one of the run's processes */
    bool other_process; /* under any other; resolving then fails with EACCES */
    int held_access;    /* for /dev/fd/N: R_OK and W_OK, as N has them */
};

#define PLACE_INIT                 \
    {                              \
        .parent = -1, .object = -1 \
    }
#define AUTO_PLACE __attribute__((cleanup(place_clear)))

enum {
    RESOLVE_NOFOLLOW = 0, /* the object at the name, even if that is a symlink */
    RESOLVE_FOLLOW = 1,
    RESOLVE_ENTRY = 2,  /* the name itself, for making or removing it */
    RESOLVE_EMPTY = 4,  /* an empty path means the descriptor */
    RESOLVE_ROOTED = 8, /* the target's descriptor stands for / */
};

/* Returns an errno. A missing last component is no error. */
int place_resolve(struct caller *caller, const struct target *target, int how, struct place *place);
void place_clear(struct place *place);
/* RESOLVE_ flags for a call's AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH. */
int place_how(int at_flags);

/* real_path.c. The name of what the broker has open, of any length; NULL with errno. */
char *place_real_path(int fd);
/* A whole path that has just been opened through no symlink is real as it stands, unless it has
 * dots or doubled slashes, or the file system ignores case. One that the kernel has given has not.
 */
void place_note_spelling(const char *real);
bool place_is_spelt_so(const char *path);
/* Whether it has been removed. Its real path then loses the kernel's mark for that. */
bool place_strip_deleted(int fd, char *path);
/* Makes `fd`, which it takes, the place's object. */
int place_adopt(struct place *place, int fd);

#endif
