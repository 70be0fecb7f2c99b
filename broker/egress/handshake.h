/* Asking a proxy for a tunnel, on a non-blocking socket and against a deadline. */
#ifndef POSTERN_EGRESS_HANDSHAKE_H
#define POSTERN_EGRESS_HANDSHAKE_H

#include <sys/types.h>

#include "broker/egress/upstream.h"

struct handshake {
    const struct upstream *upstream;
    const struct site *site;
    uint64_t deadline;
    struct dialled result; /* it starts out connected, to the proxy */
};

/* Each records its own failure. A receive gives at least one byte, or 0 at the end. */
bool handshake_send(struct handshake *handshake, const void *bytes, size_t size);
ssize_t handshake_receive(struct handshake *handshake, void *bytes, size_t size, int flags);
/* Always false. The reason gets the upstream's name before it. */
bool handshake_fail(struct handshake *handshake, enum dial_outcome outcome, int error,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));

bool handshake_http(struct handshake *handshake);
bool handshake_socks(struct handshake *handshake);

#endif
