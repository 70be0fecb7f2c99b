/* What a policy says about roles and coding agents, beyond its verdicts. */
#ifndef POSTERN_POLICY_ROLES_H
#define POSTERN_POLICY_ROLES_H

#include "broker/policy/policy.h"

/* Such a name is safe in a path, a variable and a list with commas. */
bool role_name_is_valid(const char *name);

/* ---- Loading: after the rules, and before policy_seal() ---- */

/* Makes one more directory the run's own, as its cache is. `path` is real, and need not exist. */
void policy_add_own_place(struct policy *policy, const char *path, const char *text);
/* Names one more directory that holds only temporary files. `path` is real. */
void policy_add_temporary(struct policy *policy, const char *path);

/* ---- Asking ---- */

/* The real path of the workspace, in a policy with a role. */
const char *policy_role_workspace(const struct policy *policy);
/* The other roles that own `path`, as "api" or "api, web". Allocated; NULL if none does. */
char *policy_owners(const struct policy *policy, const char *path);
/* Whether a denial of `path` that a flag would lift is also worth putting to a person. */
bool policy_may_request(const struct policy *policy, enum op op, const char *path);
/* The rule that a grant which names `path` lifts, or NULL. Ask a policy that has the grant: a
 * repository's files are protected only once some part of it is writable. */
const char *policy_lifted_by_grant(const struct policy *policy, enum op op, const char *path);

#endif
