/* Patterns for one path component: `*`, `?` and `[...]`, over UTF-8 characters. A leading dot is
 * not special, and there is no escape character: `[*]` matches a star. */
#ifndef POSTERN_POLICY_GLOB_H
#define POSTERN_POLICY_GLOB_H

#include "common/path.h"

bool glob_is_pattern(struct component component);
/* False for an unclosed or unsupported bracket. */
bool glob_is_valid(struct component pattern);
/* A pattern also matches its own spelling, so a rule for `app/[id]` covers that directory. */
bool glob_matches(struct component pattern, struct component name);
/* A pattern for exactly this name, or path. Allocated. */
char *glob_escape(const char *name);

#endif
