/* What a policy says about approvals: whom to ask, and what an approval would come to. */
#ifndef POSTERN_POLICY_ASKING_H
#define POSTERN_POLICY_ASKING_H

#include "broker/policy/policy.h"

struct asking {
    bool unlisted; /* hosts and writes are asked about, and not only commands */
    bool person;
    uint64_t timeout_ms;
    /* Shell commands to run in /, or NULL. The run can change no file that they name. */
    const char *judge;
    const char *notify;
    bool script_is_exposed; /* it can put files beside one of those */
};

/* NULL if the run asks nothing. */
const struct asking *policy_asking(const struct policy *policy);

/* Whether a denial is of a kind that the run asks about. */
bool policy_may_ask(const struct policy *policy, const struct verdict *verdict);
/* Whether `directory` is /tmp or its like. */
bool policy_is_shared(const struct policy *policy, const char *directory);

/* An inherited NAME=VALUE as --judge and --notify get it: a search path loses the entries that the
 * run could change. Allocated; NULL if nothing is left. It looks at the file system. */
char *policy_variable_outside(const struct policy *policy, const char *entry);

/* ---- Approved hosts are kept in a policy of their own, which grows ---- */

/* `value` is as for --allow-host. False if it is no such rule. */
bool policy_approve_host(struct policy *approved, const char *source, const char *value);
/* The verdict that `policy` would give if those were its allowed hosts. */
struct verdict policy_decide_approved(const struct policy *policy, const struct policy *approved,
                                      const struct question *question);

/* ---- A policy protects the repositories that its writable roots lie in. An approved path may
 * lie in another. ---- */

/* Looks at the file system. It covers each repository that `directory` is or lies in; NULL if
 * there is none. */
struct policy *policy_of_repository(const struct policy *policy, const char *directory,
                                    const char *configuration_home);
/* What that policy, which may be NULL, says against a write. */
struct verdict policy_repository_objection(const struct policy *repository,
                                           const struct question *question);

#endif
