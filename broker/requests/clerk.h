/* Turns a role's denials into requests while it runs. */
#ifndef POSTERN_REQUESTS_CLERK_H
#define POSTERN_REQUESTS_CLERK_H

#include "broker/run/options.h"

/* For the run's hooks. NULL for a run with no role, which queues nothing. */
const struct run_clerk *clerk_for(const struct run_options *options);

#endif
