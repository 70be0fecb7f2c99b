/* Every system call that the kernel's headers name. The build generates the table. */
#ifndef POSTERN_TEST_HEADER_CALLS_H
#define POSTERN_TEST_HEADER_CALLS_H

#include <stddef.h>

struct header_call {
    const char *name;
    int number;
};

extern const struct header_call header_calls[];
extern const size_t header_call_count;

#endif
