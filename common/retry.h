/* For the C libraries that lack it. */
#ifndef POSTERN_RETRY_H
#define POSTERN_RETRY_H

#include <errno.h>
#include <unistd.h>

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                        \
    __extension__({                                     \
        long retried_result;                            \
        do                                              \
            retried_result = (long)(call);              \
        while (retried_result == -1 && errno == EINTR); \
        retried_result;                                 \
    })
#endif

#endif
