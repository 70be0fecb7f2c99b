/* Reads are closed until something opens them. This is what a sealed policy says of the openings
 * that nobody had to ask for. */
#ifndef POSTERN_POLICY_OPENED_H
#define POSTERN_POLICY_OPENED_H

#include "broker/policy/policy.h"
#include "common/hash.h"

/* One place that is readable, or shown as a view, without a grant. */
struct opening {
    const struct opening *next;
    const char *path; /* real */
    const char *why;  /* "the profile of git", "PATH entry /opt/x/bin" */
    enum opening_kind {
        OPENING_WHOLE,
        OPENING_SETTINGS, /* a view: the file less its secrets */
        OPENING_EMPTY,    /* a view with nothing in it */
        OPENING_HISTORY,  /* likewise, and what is written there is thrown away */
        OPENING_WAY,      /* a directory above the workspace, which lists only the way down */
    } kind;
    const char *format; /* these two are for settings */
    const char *tool;
    UT_hash_handle hh;
};

bool policy_closes_reads(const struct policy *policy);
/* Whether the real `path` holds unrelated things: a home, ~/.config, the workspace's parent. */
bool policy_is_too_wide(const struct policy *policy, const char *path);
/* In the order of opening; NULL if there is none. */
const struct opening *policy_openings(const struct policy *policy);
/* The view that stands for the real `path`, or NULL. It is for a verdict of REASON_VIEW. */
const struct opening *policy_view_of(const struct policy *policy, const char *path);
/* Adds the names that such a directory lists, whether or not they exist. */
void policy_way_names(const struct policy *policy, const struct opening *way,
                      struct strings *names);
/* Whether Landlock was told nothing of `path`, an entry in /tmp that the run made. */
bool policy_is_made_in_shared(const struct policy *policy, const char *path);
/* That, and no rule closes anything beneath it. */
bool policy_may_grant_in_shared(const struct policy *policy, const char *path);
/* The tools that --tool named. */
const struct strings *policy_lenders(const struct policy *policy);

/* A download store of the user's, which shows through one in the workspace's cache. */
struct layer {
    const struct layer *next;
    const char *own;   /* from the cache */
    const char *lower; /* real */
    bool hidden;       /* it must not show, though it may have in an earlier run */
};

const struct layer *policy_layers(const struct policy *policy);
/* Whether that tool's downloads go to the workspace's cache. */
bool policy_moves_stores(const struct policy *policy, const char *tool);
/* NAME=PATH for the stores that do not move, and that their tools would not find unaided. */
const struct strings *policy_held_stores(const struct policy *policy);

#endif
