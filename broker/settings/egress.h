/* Upstreams and the breaker, from a policy file. */
#ifndef POSTERN_SETTINGS_EGRESS_H
#define POSTERN_SETTINGS_EGRESS_H

#include "broker/run/options.h"
#include "broker/settings/document.h"

/* The document's shape has been checked. */
bool egress_from_document(struct run_options *options, const struct document *document,
                          const char *directory);

#endif
