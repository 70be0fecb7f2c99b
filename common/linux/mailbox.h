/* A page that one busy thread shares with the broker, beside its channel.
 *
 * While the broker is polling, a call goes here instead of through the socket, with the numbers
 * of its descriptors, which the broker fetches. Nobody ever sleeps on the page: whoever stops
 * polling says so in it, and the other side then uses the socket. The thread can write anything
 * here at any time, so the broker copies before it reads, and keeps no state of its own in it.
 */
#ifndef POSTERN_LINUX_MAILBOX_H
#define POSTERN_LINUX_MAILBOX_H

#include <stdatomic.h>
#include <stdint.h>

enum mailbox_lid {
    MAILBOX_SHUT, /* the broker is reading the socket */
    MAILBOX_OPEN, /* only the broker sets this; the thread may change it to either of the others */
    MAILBOX_POSTED, /* the call is the broker's, and will be answered */
};

enum mailbox_reply {
    MAILBOX_AWAITED,
    MAILBOX_ON_SOCKET, /* set by the thread as it goes to sleep, or by the broker as it has to */
    MAILBOX_ANSWERED,
};

enum {
    MAILBOX_CAPACITY = 3900,
    MAILBOX_LOOKS = 20000, /* some microseconds of polling, between its system calls */
};

/* What one side polls has a cache line to itself, apart from what the other is still writing. */
struct mailbox {
    _Alignas(64) _Atomic uint32_t lid;

    _Alignas(64) _Atomic uint32_t reply;
    _Atomic int32_t answer;
    _Atomic int64_t value;

    _Alignas(64) _Atomic uint32_t size;
    _Atomic uint32_t fd_count;
    _Atomic int32_t fds[2]; /* or AT_FDCWD */
    char call[MAILBOX_CAPACITY];
};

#endif
