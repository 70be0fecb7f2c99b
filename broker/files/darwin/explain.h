/* Seatbelt has refused a call already. This finds the rule, and nothing here acts on a file, so a
 * race can spoil only the explanation. */
#ifndef POSTERN_FILES_DARWIN_EXPLAIN_H
#define POSTERN_FILES_DARWIN_EXPLAIN_H

#include "broker/judge/judge.h"

/* The real path, whose end need not exist. Allocated; NULL if the descriptor has no name. */
char *explain_resolve(const struct target *target, bool follow);
/* The verdict that the profile gives. The question's path is real; its kind of file is looked up.
 */
struct verdict explain_decide(const struct policy *policy, struct question question);

/* Records the denial and answers EACCES; or answers EPERM, as the kernel did, if no rule denies. */
struct answer explain_call(struct judge *judge, const struct request *request);
/* Likewise for a connect or bind to a Unix socket. */
struct answer explain_socket(struct judge *judge, const struct request *request, const char *name);

#endif
