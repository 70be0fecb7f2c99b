/* Where postern keeps things between runs. */
#ifndef POSTERN_RUN_STATE_H
#define POSTERN_RUN_STATE_H

#include "common/failure.h"

/* A variable that holds an absolute path, or NULL. */
const char *state_variable(const char *name);
/* From the user database. Allocated; NULL if there is none. */
char *state_account_home(void);
/* $HOME, else the account's home. Allocated; NULL if there is neither. */
char *state_home(void);
/* $XDG_STATE_HOME/postern, which need not exist. Allocated. */
char *state_directory(struct failure *failure);

#endif
