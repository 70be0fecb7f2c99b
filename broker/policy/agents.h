/* The coding agents whose homes postern knows its way around. Each list ends with NULL. */
#ifndef POSTERN_POLICY_AGENTS_H
#define POSTERN_POLICY_AGENTS_H

#include "broker/policy/policy.h"

struct agent {
    const char *name; /* also its program's */
    const char *home; /* under the user's, unless `home_variable` is set */
    const char *home_variable;
    const char *sign_in;
    const char *const *other_secrets; /* patterns in its home */

    /* One file holds both settings that run code and state that the agent insists on saving. */
    const char *mixed;
    bool mixed_is_beside; /* by default it lies next to the home, and not in it */

    const char *const *kept_directories; /* sessions and the like, which outlast a run */
    const char *const *kept_files;
    const char *const *kept_databases; /* patterns */
    const char *const *settings;       /* to be read, and never written */
    const char *const *sourced;        /* patterns: the agent writes these, and later obeys them */

    const char *sign_in_variable;  /* says where the sign-in is, or NULL */
    const char *database_variable; /* likewise */
    const char *temporary_variable;
};

enum {
    AGENT_COUNT = 2
};

extern const struct agent agents[AGENT_COUNT];

/* NULL if there is none of that name. */
const struct agent *agent_named(const char *name);

/* Where one agent's files are. The paths are absolute, and need not exist. */
struct agent_place {
    const struct agent *agent;
    const char *home;
    const char *mixed;
    bool is_default; /* no variable moved it */
};

/* These go before policy_seal(). Without `sessions`, only the sign-in becomes writable. */
void policy_open_agent(struct policy *policy, const struct agent_place *place, bool sessions);
void policy_close_agent(struct policy *policy, const struct agent_place *place);
void policy_close_sessions(struct policy *policy, const struct agent_place *place);

#endif
