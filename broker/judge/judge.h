/* Where a question meets the policy, the run's facts and the record. */
#ifndef POSTERN_JUDGE_H
#define POSTERN_JUDGE_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "broker/approvals/approvals.h"
#include "broker/caller/caller.h"
#include "broker/mask/mask.h"
#include "broker/policy/policy.h"
#include "broker/record/record.h"

struct owned;

/* One who follows every decision, from whichever thread takes it. */
struct witness {
    void *context;
    void (*asked)(const struct question *question);
    /* Returns whether the log should have the event too. */
    bool (*recorded)(void *context, const struct identity *who, const struct event *event,
                     struct verdict verdict);
};

struct judge {
    const struct policy *policy;
    const struct policy *_Atomic hosts; /* if set, it answers for names and addresses instead */
    struct record *record;
    const struct mask *mask; /* for whatever is recorded or shown; NULL without keys */
    void (*denied)(void *clerk, const struct event *denial); /* or NULL */
    void *clerk;
    struct owned *owned;
    struct approvals *approvals;   /* NULL if the run asks nothing */
    const struct witness *witness; /* or NULL */
    bool strict;
    bool records_reads;
    atomic_bool recording; /* false while the canary provokes its denials */
};

const struct policy *judge_host_policy(struct judge *judge);
struct verdict judge_decide(struct judge *judge, const struct question *question);
/* `remedy` is the argument for the verdict's flag, if that differs from `target`. */
void judge_record(struct judge *judge, const struct identity *who, enum op op, const char *target,
                  const char *remedy, struct verdict verdict);
/* Records a refusal that no rule could lift, and answers with `error`. */
struct answer judge_refuse(struct judge *judge, struct caller *caller, enum op op,
                           const char *target, struct verdict verdict, int error);

struct answer judge_refuse_unreadable(struct judge *judge, const struct request *request);

/* defer.c. True if the denial is being asked about: fail the call, and record nothing. Otherwise
 * `verdict` is final, and takes in any earlier answer. */
bool judge_defer(struct judge *judge, const struct plea *plea, struct verdict *verdict);
/* What this thread has just deferred, or NULL. */
struct petition *judge_take_deferred(void);
/* After a handler, with no lock held. True if it deferred, and must now run again. */
bool judge_await(struct judge *judge, const struct request *request, struct answer *answer);

static inline struct verdict verdict_fixed(const char *rule, bool harmless)
{
    return (struct verdict){.rule = rule, .harmless = harmless};
}

/* ---- What the run made. An inode is held open, so that its number cannot come to mean another
 * file, and counts only while it has a name. ---- */

struct owned *owned_new(void);
void owned_free(struct owned *owned);
/* Whether one more would leave the broker short of descriptors. */
bool owned_is_full(struct owned *owned);
bool owned_has(struct owned *owned, const struct stat *status);
/* Hold this from making a file to claiming it, so that nobody finds it made but not yet owned. */
pthread_mutex_t *owned_lock(struct owned *owned);
void owned_claim(struct owned *owned, int directory, const char *name);
/* Lets go of the inode, if that was its last name. */
void owned_release(struct owned *owned, const struct stat *status);

#endif
