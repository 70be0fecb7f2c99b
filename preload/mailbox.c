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
    return address < 0 ? NULL : (struct mailbox *)address;
}

void mailbox_abandon(struct mailbox *mailbox, bool in_use)
{
    if (in_use)
        RAW(mmap, (long)mailbox, sizeof *mailbox, PROT_READ | PROT_WRITE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
    else
        RAW(munmap, (long)mailbox, sizeof *mailbox);
}

bool mailbox_post(struct mailbox *mailbox, const struct exchange *exchange)
{
    struct wire_packet packet;
    size_t size = 0;
    if (!wire_pack(exchange->call, CALL_SLOTS, &packet))
        return false;
    for (const struct iovec *part = packet.parts; part < packet.parts + packet.part_count; part++) {
        if (part->iov_len > MAILBOX_CAPACITY - size)
            return false;
        memcpy(mailbox->call + size, part->iov_base, part->iov_len);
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
    const struct mailbox *mailbox = ((const struct lease *)lease)->mailbox;
    for (int looks = 0; looks < MAILBOX_LOOKS; looks++)
        if (mailbox->reply != MAILBOX_AWAITED)
            return true;
    return false;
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
