/* Reads a printed Seatbelt profile and evaluates it. It shares no code with the compiler. */
#ifndef POSTERN_TEST_SEATBELT_MODEL_H
#define POSTERN_TEST_SEATBELT_MODEL_H

#include <stdbool.h>

struct model;

/* For a socket option, `path` is its level and `type` its number. */
struct model_act {
    const char *operation;
    const char *path;
    const char *type; /* as vnode-type spells it */
};

/* Fails the test on anything but well-formed rules. */
struct model *model_read(const char *profile);
void model_free(struct model *model);
/* Fails the test if the verdict depends on whether one operation's rule beats its family's. */
bool model_allows(const struct model *model, struct model_act act);

#endif
