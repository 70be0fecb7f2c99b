/* A path rule as written, cut where its first wildcard component starts. */
#ifndef POSTERN_POLICY_PATH_SPELLING_H
#define POSTERN_POLICY_PATH_SPELLING_H

#include "broker/policy/policy.h"

struct spelling {
    char *literal;
    char *pattern; /* "", or components that each follow a slash */
};

#define AUTO_SPELLING __attribute__((cleanup(spelling_clear)))

/* `home` is what ~ stands for, or NULL if nothing does. */
bool spelling_read(const struct rule *rule, const char *home, struct spelling *spelling,
                   struct failure *failure);
void spelling_clear(struct spelling *spelling);

/* A word with its ~ or ~user expanded, as a shell or git would. Allocated. */
char *spelling_with_home(const char *word, const char *home);
/* The same, and then taken from `directory` if it is relative. */
char *spelling_absolute(const char *word, const char *home, const char *directory);

#endif
