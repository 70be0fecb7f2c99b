/* A pipe through which the kernel moves bytes from one socket to another, without copying them. */
#ifndef POSTERN_EGRESS_CONDUIT_H
#define POSTERN_EGRESS_CONDUIT_H

#include <stdbool.h>
#include <sys/types.h>

struct conduit {
    int out, in;
};

/* False if there is none to be had. Both ends are the caller's to close. */
bool conduit_open(struct conduit *conduit);
/* As recv() and send(), and neither waits. Filling fails with EINVAL where only copying works. */
ssize_t conduit_fill(struct conduit conduit, int from, size_t most);
ssize_t conduit_drain(struct conduit conduit, int to, size_t size);

#endif
