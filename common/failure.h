/* Why something could not be done, in one line for the user. Library code fills one in and returns
 * false (or NULL); only cli/ prints it, with control characters escaped. */
#ifndef POSTERN_FAILURE_H
#define POSTERN_FAILURE_H

#include <stdbool.h>

struct failure {
    char message[1024];
};

/* Always returns false, so that `return failure_set(...)` reads well. */
bool failure_set(struct failure *failure, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#endif
