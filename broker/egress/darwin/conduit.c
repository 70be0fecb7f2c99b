/* macOS cannot splice, so no conduit opens, and a relay copies. */
#include "broker/egress/conduit.h"

#include <errno.h>

bool conduit_open(struct conduit *conduit)
{
    (void)conduit;
    return false;
}

ssize_t conduit_fill(struct conduit conduit, int from, size_t most)
{
    (void)most;
    (void)conduit;
    (void)from;
    errno = EINVAL;
    return -1;
}

ssize_t conduit_drain(struct conduit conduit, int to, size_t size)
{
    (void)conduit;
    (void)to;
    (void)size;
    errno = EINVAL;
    return -1;
}
