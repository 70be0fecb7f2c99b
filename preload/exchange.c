/* One request and its reply. */
#include "preload/preload.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/parcel.h"

void exchange_init(struct exchange *exchange, enum call call)
{
    *exchange = (struct exchange){.scratch_fd = -1};
    for (size_t i = 0; i <= REQUEST_DESCRIPTORS; i++)
        exchange->request[i] = wire_integer(0);
    exchange->request[REQUEST_CALL] = wire_integer(call);
    exchange->request[REQUEST_THREAD] = wire_integer(RAW(gettid, 0));
}

static __attribute__((noinline)) bool send_request(const struct exchange *exchange, int channel)
{
    struct wire_packet packet;
    if (!wire_pack(exchange->request, REQUEST_FIELDS, &packet))
        return false;
    union parcel parcel;
    struct msghdr message = {.msg_iov = packet.parts, .msg_iovlen = packet.part_count};
    parcel_attach(&message, &parcel, exchange->fds, exchange->fd_count);
    long sent;
    do
        sent = RAW(sendmsg, channel, (long)&message, MSG_NOSIGNAL, 0, 0, MARK_PROCEED);
    while (sent == -EINTR);
    return sent >= 0;
}

static __attribute__((noinline)) void send_cancel(int channel)
{
    struct exchange cancel;
    exchange_init(&cancel, CALL_CANCEL);
    send_request(&cancel, channel);
}

/* The kernel restarts this wait exactly when it would have restarted the program's own call. If it
 * does not, the broker is told, and answers EINTR if that call is one that blocks. */
static long await_reply(const struct exchange *exchange, int channel, struct msghdr *message)
{
    const long *raw = ARGUMENTS(channel, (long)message,
                                exchange->close_on_exec ? MSG_CMSG_CLOEXEC : 0, 0, 0, MARK_PROCEED);
    for (bool cancelled = false;;) {
        long size =
            exchange->cancellable ? call_cancellable(SYS_recvmsg, raw) : raw_call(SYS_recvmsg, raw);
        if (size == -EAGAIN) /* the program made every descriptor non-blocking */
            size = RAW(ppoll, (long)&(struct pollfd){.fd = channel, .events = POLLIN}, 1);
        else if (size != -EINTR)
            return size;
        if (size == -EINTR && !cancelled) {
            send_cancel(channel);
            cancelled = true;
        }
    }
}

static bool receive_reply(struct exchange *exchange, int channel)
{
    char small[WIRE_REPLY_OVERHEAD];
    struct iovec buffer = {exchange->data ? exchange->data : small,
                           exchange->data ? exchange->size : sizeof small};
    union parcel parcel;
    struct msghdr message = {.msg_iov = &buffer, .msg_iovlen = 1};
    parcel_expect(&message, &parcel, 1);
    long size = await_reply(exchange, channel, &message);
    struct wire_value reply[REPLY_FIELDS];
    if (size <= 0 || !wire_unpack(buffer.iov_base, (size_t)size, reply, REPLY_FIELDS))
        return false;

    exchange->answer = (enum answer_kind)reply[REPLY_ANSWER].integer;
    exchange->value = reply[REPLY_VALUE].integer;
    exchange->data = exchange->data ? (void *)reply[REPLY_DATA].bytes : NULL;
    exchange->size = reply[REPLY_DATA].size;
    int fd;
    if (message.msg_flags & MSG_CTRUNC) {
        exchange->answer = ANSWER_FAILED;
        exchange->value = EMFILE;
    } else if (parcel_open(&parcel, &fd)) {
        exchange->value = fd;
    }
    return true;
}

bool exchange_run(struct exchange *exchange)
{
    struct lease lease;
    bool leased = channel_take(&lease);
    bool sent = leased && send_request(exchange, lease.fd);
    if (exchange->scratch_fd >= 0)
        RAW(close, exchange->scratch_fd);
    if (sent)
        channel_expect_reply(&lease);
    bool answered = sent && receive_reply(exchange, lease.fd);
    if (leased)
        channel_give_back(&lease, answered);
    return answered;
}
