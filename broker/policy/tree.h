/* All path rules in one tree of components, so that a match costs the path's depth and not the
 * number of rules. */
#ifndef POSTERN_POLICY_TREE_H
#define POSTERN_POLICY_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/memory.h"

enum path_kind {
    /* The user's rules. */
    PATH_WRITABLE,
    PATH_NAMED, /* writable by its literal name, which lifts a built-in protection there */
    PATH_DENY_WRITE,
    PATH_DENY_READ,
    PATH_ALLOW_READ,
    PATH_NAMED_READ, /* the literal part of one, which opens a credential store there */
    PATH_SOCKET,
    PATH_GUARD,   /* no verdict of its own: a grant, whose way takes no new symlink */
    PATH_SCRATCH, /* a temporary name beside a granted file */

    /* Built in. */
    PATH_CLOSED,      /* nothing opens it */
    PATH_SECRET,      /* a credential store */
    PATH_NOT_SECRET,  /* an exception within one */
    PATH_PROTECTED,   /* would run code outside the sandbox */
    PATH_UNPROTECTED, /* an exception within that, or within a PATH_TOOL_CONFIG */
    PATH_ANCHOR,      /* no verdict of its own: only the way to it is guarded */
    PATH_ROOT,        /* a directory that the backstop's grant hangs on */
    PATH_PRIVATE,     /* the run's temporary directory or cache */
    PATH_SHARED,      /* everyone's temporary directory */
    PATH_SYSTEM,      /* kernel interfaces: a grant from above does not reach in */
    PATH_DEVICES,
    PATH_HARMLESS_DEVICE,
    PATH_DOWNLOADS, /* a package manager's store, which --own-caches moves */
    PATH_FIRM,      /* not writable even by a run that only observes */
    PATH_QUIET,     /* programs carry on when refused here */
    PATH_OPENED,    /* readable without a grant */
    PATH_WALLED,    /* an exception within that */
    PATH_AGENT,     /* a coding agent's home */
    PATH_FRESH,     /* in it, a directory where the run may change only the entries that it makes */
    PATH_SAVED,     /* a file that the agent changes through a checked draft */
    PATH_GIT_ROOT,  /* no verdict of its own: the grant here is of the workspace's git directory */
    PATH_VENDORED,  /* where tools do not look for their configuration */

    /* Built in, at any depth, unless the run made what they belong to. */
    PATH_GIT_CODE,    /* hooks, config and pointers in a git directory */
    PATH_GIT_WAY,     /* directories that lead to more of those */
    PATH_GIT_POINTER, /* .git itself, and nothing beneath it */
    PATH_TOOL_CONFIG,
    PATH_KINDS
};

_Static_assert(PATH_KINDS <= 64, "each kind needs a bit");
#define PATH_BIT(kind) (UINT64_C(1) << (kind))

struct tree;

struct path_match {
    /* The deepest rule of each kind that covers the path, and how many components it matched. */
    const char *rule[PATH_KINDS];
    unsigned depth[PATH_KINDS];
    unsigned path_depth;
    bool writable_above;

    uint64_t beneath;      /* PATH_BITs of rules that could match further down */
    uint64_t unbounded;    /* those of them that could match at any depth */
    uint64_t wild;         /* those of them that tree_names_in() does not lead to */
    const char *way;       /* a deny rule that the path leads to */
    const char *fixed_way; /* one that it leads to with no wildcard so far */
    bool exemptible;       /* an exemption is asked about some rule that matched */
    bool overflow;         /* too many patterns matched at once to follow them all */
};

/* Lets a match be ignored. The rule matched the first `length` bytes of the path. */
struct tree_exemption {
    bool (*applies)(const void *context, enum path_kind kind, const char *path, size_t length);
    const void *context;
};

/* One component of a rule. `name` is the tree's own, and is NULL for a `**`. */
struct tree_step {
    const char *name;
    bool is_pattern;
};

typedef void tree_visitor(void *context, enum path_kind kind, const struct tree_step *steps,
                          size_t count, const char *rule);

struct tree *tree_new(void);
void tree_free(struct tree *tree);
bool tree_kind_denies(enum path_kind kind);
/* `literal` is absolute and never read as a pattern; `pattern` continues it. `rule` is borrowed. */
void tree_insert(struct tree *tree, enum path_kind kind, const char *literal, const char *pattern,
                 const char *rule);
/* Makes PATH_SCRATCH match the temporary names beside that file. */
void tree_insert_saved(struct tree *tree, const char *file, const char *rule);
/* Adds the literal names that follow the literal `path`. */
void tree_names_in(const struct tree *tree, const char *path, struct strings *names);
/* Visits every rule. Those that start with the same steps come one after another. */
void tree_visit(const struct tree *tree, tree_visitor *visit, void *context);
/* `exemption` may be NULL. It is asked about the kinds from PATH_GIT_CODE on. */
void tree_match(const struct tree *tree, const char *path, const struct tree_exemption *exemption,
                struct path_match *match);

#endif
