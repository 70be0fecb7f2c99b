/* What this folder's files share. */
#ifndef POSTERN_HANDLERS_FILES_GUARD_PARTS_H
#define POSTERN_HANDLERS_FILES_GUARD_PARTS_H

#include <stdatomic.h>

#include "broker/handlers/files/guard/guard.h"
#include "broker/handlers/files/guard/levels.h"
#include "broker/policy/git_guard.h"

enum site_kind {
    SITE_PLAIN,
    /* Files with a check. */
    SITE_CONFIG,
    SITE_POINTER,
    SITE_COMMON,
    SITE_HEAD,
    SITE_HOOK,
    SITE_STEPS,
    SITE_OPTIONS,
    SITE_INDEX,
    SITE_CONFLICTS,
    SITE_TRACKED, /* it may become what a branch holds */
    SITE_SAVED,   /* the settings of the run's own agent */
    /* The rest. */
    SITE_FIXED,
    SITE_WAY, /* a directory that leads to one of the others */
    SITE_KINDS
};

/* What a path is to git. */
struct site {
    enum site_kind kind;
    char *git_directory;   /* whose file it is, or NULL */
    struct strings around; /* every git directory that it lies in */
    char *work_tree;       /* the nearest, or NULL */
};

#define AUTO_SITE __attribute__((cleanup(site_clear)))

/* A repository that names something outside itself. */
struct neighbour {
    char *top;
    char *common;
    struct policy *named;
};

struct guard {
    pthread_mutex_t lock; /* for all below; taken after the lock of names */
    struct levels levels;
    struct neighbour *neighbours;
    size_t neighbour_count;
    bool has_searched;
    bool all_reach_out;         /* by the user's configuration */
    struct strings dissolved;   /* work trees whose .git has been removed */
    struct strings own_remotes; /* needs the exclusive lock of names instead */
    struct branches *branches;
    struct draft_file *drafts;
    struct keepsake *keepsakes;
    struct strings inodes; /* of drafts that become the file itself */
    atomic_uint pending;   /* drafts, and keepsakes that are owed */
};

/* sites.c */
void site_find(struct files *files, const char *path, struct site *site);
/* By the git directories in `site->around` alone. */
void site_classify(const struct policy *policy, const char *path, struct site *site);
void site_clear(struct site *site);
/* `arriving`, unless NULL, is a name that counts as there. Both leave errno as it was unless they
 * cannot tell. */
bool site_has(const char *directory, const char *name, const char *arriving);
bool site_is_git_directory(const char *path, const char *arriving);
void sites_forget(struct guard *guard, const char *path);

/* neighbours.c. The first needs the guard's lock, and counts those that may name `path`. */
size_t neighbours_of(struct guard *guard, const struct policy *policy, const char *path);
/* A later run must find them where they are, and as they are. */
bool neighbours_lie_in(struct files *files, const char *path);
bool neighbours_would_hide(struct files *files, const struct call *call, const struct place *place);
void neighbours_free(struct guard *guard);

/* branches.c. These need the guard's lock. */
void branches_note(struct guard *guard, const struct policy *policy);
void branches_free(struct branches *branches);

struct holdings {
    bool directory; /* some branch has one there */
    bool file;
    bool nothing;
    bool content; /* that which was asked about */
};

/* `name` is from the top of a work tree. `content` may be NULL. */
struct holdings branches_ask(struct guard *guard, const struct policy *policy, const char *name,
                             const struct buffer *content, bool executable);
/* Whether `content` is what merging some of those versions, or `first`, into `ours` gives. */
bool branches_merge_to(struct guard *guard, const struct policy *policy, const char *name,
                       const struct buffer *ours, const struct buffer *first,
                       const struct buffer *content);

/* install.c */
extern git_check *const site_checks[SITE_KINDS];
/* Records the denial, and returns EACCES. */
int guard_refuse(struct files *files, const struct identity *who, const struct site *site,
                 const char *path, const char *rule);
/* Resolves a real path afresh. False if it now leads elsewhere. */
bool guard_find(const char *path, struct place *place);
/* Returns an errno. Anything but a regular file is one. */
int guard_load(const struct place *place, enum site_kind kind, struct buffer *content);
/* From where `fd` stands. False with errno. */
bool guard_read(int fd, enum site_kind kind, struct buffer *content);
/* Puts a new file there, which nobody has open. Needs the exclusive lock. Returns an errno. */
int guard_install(struct files *files, const struct place *place, const struct buffer *content,
                  mode_t mode);
/* For a copy just installed: git looks again at each file that is not older than the index. */
void guard_keep_times(const struct place *place, const struct stat *original);

/* tracked.c. What a branch may change. */
/* Makes `site` SITE_TRACKED if only a project's protection keeps the place from `change`. */
void tracked_find(struct files *files, const struct place *place, enum change change,
                  struct site *site);
bool tracked_may_appear(struct files *files, const struct site *site, const char *path);
/* As a git_check. */
char *tracked_check(struct files *files, const struct site *site, const struct git_draft *draft,
                    mode_t mode);
/* Remembers a file that is about to go. */
bool tracked_keep(struct files *files, const struct identity *who, const struct site *site,
                  const struct place *place);
/* Whether any file is owed, since its remover has ended. */
bool tracked_are_due(struct guard *guard);
/* Brings back those that no branch lacks: `path`, or if that is NULL all that are due. Needs the
 * exclusive lock. */
void tracked_restore(struct files *files, const char *path, bool finishing);

/* saved.c. Adds what the run sees of a SITE_SAVED whose content is `real`. False with errno. */
bool saved_show(const struct policy *policy, const char *path, const struct buffer *real,
                struct buffer *shown);
/* As a git_check. It keeps what holds only inside, and leaves in `draft` what is to be installed.
 */
char *saved_take(const struct policy *policy, const char *path, const struct buffer *real,
                 struct buffer *draft);
/* As guard_open(), for an open that only reads. */
bool saved_open(struct files *files, const struct call *call, const struct place *place,
                struct answer *answer);

/* survey.c. Before a name is made that may make its directory a repository. Returns an errno. */
int survey_landmark(struct files *files, const struct identity *who, const struct place *place);

/* drafts.c */
bool drafts_own_inode(struct guard *guard, const struct place *place);

#endif
