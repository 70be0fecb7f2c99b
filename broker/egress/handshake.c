#include "broker/egress/handshake.h"

#include <poll.h>
#include <stdarg.h>
#include <string.h>

#include "broker/egress/socket.h"
#include "common/scope.h"

bool handshake_fail(struct handshake *handshake, enum dial_outcome outcome, int error,
                    const char *format, ...)
{
    struct dialled *result = &handshake->result;
    char detail[EGRESS_REASON_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    /* A refusal's own words matter more than which proxy said them. */
    AUTO_FREE char *reason =
        outcome == DIAL_NO_UPSTREAM
            ? memory_format("the upstream %s %s", handshake->upstream->label, detail)
            : memory_format("the upstream %s", detail);
    (void)snprintf(result->reason, sizeof result->reason, "%s", reason);
    result->outcome = outcome;
    result->error = error;
    return false;
}

static bool fail_with(struct handshake *handshake, int error)
{
    /* A proxy is silent for as long as the host is. */
    if (error == ETIMEDOUT)
        return handshake_fail(handshake, DIAL_FAILED, error, "gave no answer in time");
    return handshake_fail(handshake, DIAL_NO_UPSTREAM, ECONNREFUSED, "broke off: %s",
                          strerror(error));
}

bool handshake_send(struct handshake *handshake, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent =
            send(handshake->result.fd, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
        int error = sent >= 0 || errno == EINTR ? 0
                    : errno == EAGAIN
                        ? socket_await(handshake->result.fd, POLLOUT, handshake->deadline)
                        : errno;
        if (error)
            return fail_with(handshake, error);
        done += sent > 0 ? (size_t)sent : 0;
    }
    return true;
}

ssize_t handshake_receive(struct handshake *handshake, void *bytes, size_t size, int flags)
{
    for (;;) {
        int error = socket_await(handshake->result.fd, POLLIN, handshake->deadline);
        ssize_t received = error ? -1 : recv(handshake->result.fd, bytes, size, flags);
        if (received >= 0)
            return received;
        if (error || (errno != EAGAIN && errno != EINTR)) {
            fail_with(handshake, error ? error : errno);
            return -1;
        }
    }
}
