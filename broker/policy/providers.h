/* The commands that fetch keys. They run unconfined, and are held to what --judge is held to. */
#ifndef POSTERN_POLICY_PROVIDERS_H
#define POSTERN_POLICY_PROVIDERS_H

#include "broker/policy/policy.h"

/* What to run, in /, for the RULE_GUARD_COMMAND with this value and directory; else NULL. */
const char *policy_provider_line(const struct policy *policy, const char *command,
                                 const char *directory);
/* Adds the variables to run it with. */
void policy_provider_environment(const struct policy *policy, struct strings *environment);

#endif
