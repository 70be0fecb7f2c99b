/* What `postern check` says about a file's roles. Both say nothing if there are none. */
#ifndef POSTERN_CLI_CHECK_ROLES_H
#define POSTERN_CLI_CHECK_ROLES_H

#include "broker/run/options.h"

void check_roles_print(const struct run_options *options);
/* Adds "roles" and "overlaps". */
void check_roles_report(const struct run_options *options, struct json_t *report);

#endif
