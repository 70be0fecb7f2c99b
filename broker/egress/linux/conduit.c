#include "broker/egress/conduit.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    PIPE_SIZE = 512 * 1024
};

bool conduit_open(struct conduit *conduit)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return false;
    (void)fcntl(ends[0], F_SETPIPE_SZ, PIPE_SIZE);
    *conduit = (struct conduit){ends[0], ends[1]};
    return true;
}

ssize_t conduit_fill(struct conduit conduit, int from, size_t most)
{
    return splice(from, NULL, conduit.in, NULL, MIN(most, PIPE_SIZE), SPLICE_F_NONBLOCK);
}

ssize_t conduit_drain(struct conduit conduit, int to, size_t size)
{
    return splice(conduit.out, NULL, to, NULL, size, SPLICE_F_NONBLOCK);
}
