/* A thread's side of its mailbox (common/linux/mailbox.h). */
#include "preload/preload.h"

#include <sys/mman.h>

#include "common/parcel.h"

struct mailbox *mailbox_receive(int channel)
{
    char bytes[WIRE_REPLY_OVERHEAD];
    union parcel parcel;
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, sizeof bytes}, .msg_iovlen = 1};
    parcel_expect(&message, &parcel, 1);
    RAW(recvmsg, channel, (long)&message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT, 0, 0, MARK_PROCEED);
    int fd;
    if (!parcel_open(&parcel, &fd))
        return NULL;
    long address = RAW(mmap, 0, sizeof(struct mailbox), PROT_READ | PROT_WRITE, MAP_SHARED, fd);
    RAW(close, fd);
    if (address < 0)
        return NULL;
    RAW(madvise, address, sizeof(struct mailbox), MADV_DONTFORK);
    return (struct mailbox *)address;
}

bool mailbox_post(struct mailbox *mailbox, const struct exchange *exchange)
{
    struct wire_packet packet;
    size_t size = 0;
    if (!wire_pack(exchange->request, REQUEST_FIELDS, &packet))
        return false;
    for (const struct iovec *part = packet.parts; part < packet.parts + packet.part_count; part++) {
        if (part->iov_len > MAILBOX_CAPACITY - size)
            return false;
        memcpy(mailbox->request + size, part->iov_base, part->iov_len);
        size += part->iov_len;
    }
    atomic_store_explicit(&mailbox->size, size, memory_order_relaxed);
    atomic_store_explicit(&mailbox->fd_count, exchange->fd_count, memory_order_relaxed);
    for (size_t i = 0; i < exchange->fd_count; i++)
        atomic_store_explicit(&mailbox->fds[i], exchange->fds[i], memory_order_relaxed);
    atomic_store_explicit(&mailbox->reply, MAILBOX_AWAITED, memory_order_relaxed);
    return atomic_compare_exchange_strong(&mailbox->lid, &(uint32_t){MAILBOX_OPEN}, MAILBOX_POSTED);
}

static bool has_reply(const void *lease)
{
    return ((const struct lease *)lease)->mailbox->reply != MAILBOX_AWAITED;
}

bool mailbox_collect(const struct lease *lease, struct exchange *exchange)
{
    struct mailbox *mailbox = lease->mailbox;
    channel_expect_reply(lease, has_reply);
    if (mailbox->reply != MAILBOX_ANSWERED &&
        atomic_exchange(&mailbox->reply, MAILBOX_ON_SOCKET) != MAILBOX_ANSWERED)
        return false;
    exchange->answer = (enum answer_kind)mailbox->answer;
    exchange->value = mailbox->value;
    return true;
}

void mailbox_shut(struct mailbox *mailbox)
{
    mailbox->lid = MAILBOX_SHUT;
}
