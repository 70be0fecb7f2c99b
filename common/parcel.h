/* Descriptors that travel with a message on a Unix socket. Nothing here allocates or makes a call.
 */
#ifndef POSTERN_PARCEL_H
#define POSTERN_PARCEL_H

#include <string.h>
#include <sys/socket.h>

enum {
    PARCEL_MAX = 2
};

/* It must last as long as the message that points at it. */
union parcel {
    char bytes[sizeof(struct cmsghdr) + PARCEL_MAX * sizeof(int)];
    struct cmsghdr header;
};

/* Before sending. With no descriptors, the message stays as it is. */
static inline void parcel_attach(struct msghdr *message, union parcel *parcel, const int *fds,
                                 size_t count)
{
    if (!count)
        return;
    memset(parcel, 0, sizeof *parcel);
    parcel->header.cmsg_len = (socklen_t)CMSG_LEN(count * sizeof *fds);
    parcel->header.cmsg_level = SOL_SOCKET;
    parcel->header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&parcel->header), fds, count * sizeof *fds);
    message->msg_control = parcel;
    message->msg_controllen = (socklen_t)CMSG_SPACE(count * sizeof *fds);
}

/* Before receiving. Linux closes any beyond `most`, and sets MSG_CTRUNC. */
static inline void parcel_expect(struct msghdr *message, union parcel *parcel, size_t most)
{
    memset(parcel, 0, sizeof *parcel);
    message->msg_control = parcel;
    message->msg_controllen = (socklen_t)CMSG_LEN(most * sizeof(int));
}

/* After that. Stores the descriptors that came, which the caller now owns, and counts them. */
static inline size_t parcel_open(const union parcel *parcel, int *fds)
{
    const struct cmsghdr *header = &parcel->header;
    if (header->cmsg_len <= CMSG_LEN(0) || header->cmsg_type != SCM_RIGHTS)
        return 0;
    size_t size = header->cmsg_len - CMSG_LEN(0);
    memcpy(fds, CMSG_DATA(header), size);
    return size / sizeof *fds;
}

#endif
