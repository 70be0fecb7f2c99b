/* Entering a rule under what its name resolves to. */
#ifndef POSTERN_POLICY_PATH_INSERT_H
#define POSTERN_POLICY_PATH_INSERT_H

#include "broker/policy/model.h"

/* `base` is a real path, and `literal` is absolute or starts from it. Returns the real path of the
 * literal part, or NULL for a loop of symlinks. `links`, unless NULL, gets each symlink on the way.
 */
char *path_insert(struct policy *policy, enum path_kind kind, const char *base, const char *literal,
                  const char *pattern, const char *text, struct strings *links);
/* Resolves likewise, and enters no rule. NULL also if nothing is there. */
char *path_find(struct policy *policy, const char *base, const char *path, struct strings *links);
/* As symlinks_resolve(), but it does not look again at what this policy has seen. */
char *path_resolve(struct policy *policy, const char *base, const char *path,
                   struct strings *links);
void path_insert_literal(struct policy *policy, enum path_kind kind, const char *base,
                         const char *literal, const char *text);
/* For a directory whose entries may be symlinks to the things that matter. */
void path_insert_with_links(struct policy *policy, enum path_kind kind, const char *base,
                            const char *literal, const char *text);

#endif
