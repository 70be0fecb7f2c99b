/* The channel door: requests from the preload, one at a time, on a socket of its own. Whatever is
 * wrong with a message, the only consequence is that this channel closes. */
#include "broker/caller/linux/doors.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/caller/message.h"
#include "common/memory.h"
#include "common/parcel.h"
#include "common/polling.h"
#include "common/scope.h"

void caller_attach(struct caller *caller, const void *data, size_t size)
{
    caller->reply_size = size < sizeof caller->reply ? size : sizeof caller->reply;
    memcpy(caller->reply, data, caller->reply_size);
}

/* The message owns whatever descriptors came, even when this fails. */
static bool receive_message(int channel, struct iovec buffer, struct message *message)
{
    union parcel parcel;
    struct msghdr header = {.msg_iov = &buffer, .msg_iovlen = 1};
    parcel_expect(&header, &parcel, COUNT_OF(message->fds));
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
    *message = (struct message){.bytes = buffer.iov_base, .size = size > 0 ? (size_t)size : 0};
    message->fd_count = parcel_open(&parcel, message->fds);
    return size > 0 && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
}

static bool send_reply(struct caller *caller, struct answer answer)
{
    AUTO_RWLOCK pthread_rwlock_t *lock =
        answer.fd < 0 ? NULL : scope_lock_shared(&caller->doors->deliveries);
    AUTO_FD int fd = answer.fd;
    struct wire_value values[REPLY_FIELDS] = {
        [REPLY_ANSWER] = wire_integer(answer.kind),
        [REPLY_VALUE] = wire_integer(answer.value),
        [REPLY_DATA] = wire_bytes(caller->reply_size ? caller->reply : NULL, caller->reply_size),
    };
    struct wire_packet packet;
    if (!wire_pack(values, REPLY_FIELDS, &packet))
        return false;

    union parcel parcel;
    struct msghdr header = {.msg_iov = packet.parts, .msg_iovlen = packet.part_count};
    parcel_attach(&header, &parcel, &fd, fd >= 0);
    /* A caller that does not read its replies loses the channel rather than hold this thread. */
    return sendmsg(caller->channel, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static bool serve_message(struct caller *caller, struct iovec buffer)
{
    struct message message;
    struct request request;
    if (!receive_message(caller->channel, buffer, &message) ||
        !message_decode(&message, &request)) {
        while (message.fd_count > 0)
            close(message.fds[--message.fd_count]);
        return false;
    }
    if (request.call == CALL_CANCEL)
        return true;

    request.caller = caller;
    caller->thread = message.thread;
    caller->umask = message.umask;
    caller->knows_umask = true;
    caller->reply_size = 0;
    struct answer answer = caller->doors->route(caller->doors->context, &request);
    /* A file must be let go of before its owner goes on. Nobody waits for a directory. */
    if (!request.target[0].path || !request.target[0].path[0])
        doors_release_request(&request);
    bool sent = send_reply(caller, answer);
    doors_release_request(&request);
    return sent;
}

static bool has_message(int channel)
{
    return poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, 0) != 0;
}

void channel_serve(struct doors *doors, const struct seccomp_notif *notification, void *room)
{
    struct caller caller = {
        .doors = doors,
        .trap = notification->id,
        .thread = (pid_t)notification->pid,
    };
    /* The kernel's word on who this is, taken while the caller still waits. */
    caller_identity(&caller);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        trap_reply(&caller, answer_errno(errno));
        return;
    }
    AUTO_FD int channel = ends[0];
    caller.channel = channel;
    trap_reply_with_channel(&caller, ends[1]);

    struct polling polling = POLLING_INIT;
    while (serve_message(&caller, (struct iovec){room, WIRE_REQUEST_MAX}))
        polling_wait(&polling, has_message, channel);
}
