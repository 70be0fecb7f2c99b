/* The channel door: calls from the preload, one at a time, on a socket of its own. Whatever is
 * wrong with a message, the only consequence is that this channel closes. */
#include "broker/sandbox/caller/linux/channel.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "common/clock.h"
#include "common/linux/abi.h"
#include "common/parcel.h"
#include "common/scope.h"

enum {
    KEPT_US = 20000, /* how long a thread waits for its channel's next call */
    MAILBOX_DESCRIPTORS = 2,
};

void caller_attach(struct caller *caller, const void *data, size_t size)
{
    caller->reply_size = size < sizeof caller->reply ? size : sizeof caller->reply;
    memcpy(caller->reply, data, caller->reply_size);
}

/* The message owns whatever descriptors came, even when this fails. With none, errno is EAGAIN. */
static bool receive_message(int channel, struct iovec buffer, struct message *message)
{
    union parcel parcel;
    struct msghdr header = {.msg_iov = &buffer, .msg_iovlen = 1};
    parcel_expect(&header, &parcel, COUNT_OF(message->fds));
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));
    *message = (struct message){.bytes = buffer.iov_base, .size = size > 0 ? (size_t)size : 0};
    message->fd_count = parcel_open(&parcel, message->fds);
    errno = size < 0 ? errno : EBADMSG;
    return size > 0 && !(header.msg_flags & (MSG_TRUNC | MSG_CTRUNC));
}

/* A caller that does not read its replies loses the channel rather than hold this thread. */
static bool send_reply(const struct caller *caller, struct answer answer)
{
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
    parcel_attach(&header, &parcel, &answer.fd, answer.fd >= 0);
    return sendmsg(caller->channel, &header, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

/* The mailbox opens first, since the next call may follow at once. */
static bool reply(struct channel *channel, struct answer answer)
{
    if (channel->kept && polling_is_due(&channel->polling))
        postbox_open(&channel->box);
    bool fits = answer.fd < 0 && !channel->caller.reply_size;
    if (fits && postbox_reply(&channel->box, MAILBOX_ANSWERED, answer))
        return true;
    bool sent = send_reply(&channel->caller, answer);
    if (!fits)
        postbox_reply(&channel->box, MAILBOX_ON_SOCKET, answer);
    return sent;
}

static bool serve_call(struct channel *channel, const struct message *message, struct call *call)
{
    struct caller *caller = call->caller = &channel->caller;
    caller->thread = message->thread;
    caller_recognise_umask(caller, message->umask);
    struct answer answer = doors_route(call);
    /* A file must be let go of before its owner goes on. Nobody waits for a directory. */
    if (!call->target[0].path || !call->target[0].path[0])
        doors_release_call(call);
    AUTO_RWLOCK pthread_rwlock_t *lock =
        answer.fd < 0 ? NULL : scope_lock_shared(&caller->doors->deliveries);
    bool sent = reply(channel, answer);
    scope_close(&answer.fd);
    doors_release_call(call);
    return sent;
}

static void message_clear(struct message *message)
{
    while (message->fd_count > 0)
        close(message->fds[--message->fd_count]);
}

/* Returns 0, EAGAIN if none came, or another errno if the channel is lost. */
static int serve_message(struct channel *channel, void *room)
{
    __attribute__((cleanup(message_clear))) struct message message = {0};
    channel->caller.reply_size = 0;
    if (!postbox_shut(&channel->box)) {
        if (!receive_message(channel->caller.channel, (struct iovec){room, WIRE_CALL_MAX},
                             &message))
            return errno;
    } else if (!postbox_collect(&channel->box, room, &message)) {
        message_clear(&message);
        return reply(channel, (struct answer){.kind = ANSWER_DECLINED, .fd = -1}) ? 0 : EPIPE;
    }
    struct call call;
    if (!message_decode(&message, &call))
        return EBADMSG;
    return call.kind == CALL_CANCEL || serve_call(channel, &message, &call) ? 0 : EPIPE;
}

static bool has_message(const void *where)
{
    const struct channel *channel = where;
    if (channel->box.open)
        return postbox_has_news(&channel->box);
    return poll(&(struct pollfd){.fd = channel->caller.channel, .events = POLLIN}, 1, 0) != 0;
}

static bool send_mailbox(struct channel *channel)
{
    AUTO_FD int page = postbox_make(&channel->box, &channel->caller);
    return page >= 0 && send_reply(&channel->caller, answer_descriptor(page, true));
}

void channel_free(struct channel *channel)
{
    postbox_clear(&channel->box);
    scope_close(&channel->caller.channel);
    channel->caller.doors->parking.spare_descriptors += channel->descriptors;
    free(channel);
}

/* Takes the channel. A few keep their thread for as long as they are busy, and never more than
 * leave most of a pool to the rest. */
static void attend(struct channel *channel, bool has_news, void *room)
{
    struct doors *doors = channel->caller.doors;
    bool kept = ++doors->kept_channels <= doors->pool_size / 2 && pool_has_listener();
    if (!kept)
        doors->kept_channels--;
    channel->kept = kept;
    int error = 0;
    while ((kept || has_news) && !(error = serve_message(channel, room))) {
        has_news = false;
        pool_end_delay();
        doors_do_chore(doors);
        if (kept)
            polling_wait(&channel->polling, has_message, channel, clock_ns);
    }
    doors->kept_channels -= kept;
    if ((error && error != EAGAIN) || !parking_add(doors, channel))
        channel_free(channel);
}

void channel_resume(struct doors *doors, union job *job, void *room)
{
    (void)doors;
    attend(job->channel, true, room);
}

/* Returns an errno, and stores the caller's end. */
static int furnish(struct channel *channel, bool wants_mailbox, int *theirs)
{
    const struct timeval patience = {.tv_usec = KEPT_US};
    int descriptors = wants_mailbox ? 1 + MAILBOX_DESCRIPTORS : 1;
    int ends[2];
    if (!parking_reserve(channel->caller.doors, descriptors))
        return EAGAIN;
    channel->descriptors = descriptors;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    channel->caller.channel = ends[0];
    *theirs = ends[1];
    if (setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) != 0)
        return errno;
    return wants_mailbox && !send_mailbox(channel) ? EOPNOTSUPP : 0;
}

void channel_open(struct doors *doors, const struct seccomp_notif *notification, void *room)
{
    struct channel *channel = memory_new(sizeof *channel);
    *channel = (struct channel){.box = POSTBOX_INIT, .polling = POLLING_INIT};
    trap_meet_caller(doors, notification, &channel->caller);
    /* The kernel's word on who this is, taken while the caller still waits. */
    caller_identity(&channel->caller);

    AUTO_FD int theirs = -1;
    int error = furnish(channel, (int)notification->data.args[2] == MAILBOX_PROTOCOL, &theirs);
    if (error) {
        trap_reply(&channel->caller, answer_errno(error));
        channel_free(channel);
        return;
    }
    trap_reply_with_channel(&channel->caller, scope_take_fd(&theirs));
    attend(channel, false, room);
}
