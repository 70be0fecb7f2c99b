/* The parts of a policy file that define keys: `keys`, `keyProviders`, and those of
 * sandbox-runtime's `credentials` that have mode "mask". */
#ifndef POSTERN_SETTINGS_SECRETS_H
#define POSTERN_SETTINGS_SECRETS_H

#include "broker/run/options.h"
#include "broker/settings/document.h"

/* As rules_from_document(), and after it. */
bool secrets_from_document(struct run_options *options, const struct document *document,
                           const char *name, const char *directory);

#endif
