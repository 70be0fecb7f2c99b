/* Checking a channel's message and turning it into a request. */
#ifndef POSTERN_CALLER_MESSAGE_H
#define POSTERN_CALLER_MESSAGE_H

#include "broker/caller/caller.h"

struct message {
    const void *bytes;
    size_t size;
    int fds[2];
    size_t fd_count;

    /* Filled in by decoding. Both are the caller's word, and can mislead only itself. */
    pid_t thread;
    mode_t umask;
};

/* False unless the message has exactly the fields and descriptors that its call needs. On success
 * the request points into the message, and owns its descriptors. */
bool message_decode(struct message *message, struct request *request);

#endif
