/* Where keys meet a run's plan. */
#ifndef POSTERN_RUN_KEYS_H
#define POSTERN_RUN_KEYS_H

#include "broker/run/plan.h"

/* For plan.c, in this order. Each does nothing for a run without keys. */
/* Before the policy is loaded, which must know the terminals. */
bool plan_open_output(struct plan *plan, struct failure *failure);
/* Defines the keys, and adds to the policy what they close. */
bool plan_load_keys(struct plan *plan, struct failure *failure);
bool plan_resolve_keys(struct plan *plan, struct failure *failure);
/* Once the environment is built. */
bool plan_deliver_keys(struct plan *plan, struct failure *failure);

/* For the launcher: masks the outcome, and adds to its summary what could not be masked. */
void plan_report_keys(const struct plan *plan, struct run_outcome *outcome);

#endif
