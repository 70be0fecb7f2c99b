/* A path rule as written, cut where its first wildcard component starts. */
#ifndef POSTERN_POLICY_PATH_SPELLING_H
#define POSTERN_POLICY_PATH_SPELLING_H

#include "broker/policy/policy.h"

struct spelling {
    char *literal;
    char *pattern; /* "", or components that each follow a slash */
};

#define AUTO_SPELLING __attribute__((cleanup(spelling_clear)))

bool spelling_read(const struct rule *rule, const char *home, struct spelling *spelling,
                   struct failure *failure);
void spelling_clear(struct spelling *spelling);

#endif
