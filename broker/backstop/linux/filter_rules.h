#ifndef POSTERN_BACKSTOP_LINUX_FILTER_RULES_H
#define POSTERN_BACKSTOP_LINUX_FILTER_RULES_H

#include <seccomp.h>

#include "broker/backstop/linux/filter.h"

/* Adds what a variant lets through. Exits, naming the call, if libseccomp refuses a rule. */
void filter_add_rules(scmp_filter_ctx filter, struct filter_variant variant);
/* proxy_rules.c: the filter of `postern serve`. */
bool filter_add_proxy_rules(scmp_filter_ctx filter);

#endif
