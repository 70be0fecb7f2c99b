/* A sealed policy's path rules, for a backstop that is given the rules themselves. */
#ifndef POSTERN_POLICY_OUTLINE_H
#define POSTERN_POLICY_OUTLINE_H

#include "broker/policy/policy.h"
#include "broker/policy/tree.h"

struct outline {
    const struct tree *paths; /* lives as long as the policy */
    bool allow_read_wins_tie;
    bool secluded; /* the run's own directories lie in postern's state */
    bool allows_all_sockets;
};

struct outline policy_outline(const struct policy *policy);

#endif
