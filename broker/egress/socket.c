#include "broker/egress/socket.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/clock.h"

int socket_integer_option(int fd, int level, int name)
{
    int value = -1;
    return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

int socket_await(int fd, short events, uint64_t deadline)
{
    for (uint64_t now; (now = clock_ms()) < deadline;) {
        int ready = poll(&(struct pollfd){fd, events, 0}, 1, (int)(deadline - now));
        if (ready > 0)
            return 0;
        if (ready < 0 && errno != EINTR)
            return errno;
    }
    return ETIMEDOUT;
}

void socket_reset_on_close(int fd)
{
    (void)setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
}

void socket_send_at_once(int fd)
{
    (void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
}
