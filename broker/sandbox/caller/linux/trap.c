/* The trap door: a seccomp notification becomes a call, and an answer becomes its result. */
#include "broker/sandbox/caller/linux/doors.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <utime.h>

#include "common/linux/abi.h"
#include "common/scope.h"

enum {
    HOW_SIZE_MAX = 4096,
    ARGUMENT_KEPT = 1024 /* how much of one long argument a command rule gets to see */
};

/* The broker's copies of what the call points at. */
struct copies {
    char path[2][WIRE_STRING_MAX];
    char name[WIRE_STRING_MAX];
    union {
        char bytes[WIRE_DATA_MAX];
        struct timespec times[2];
    } data;
};

bool trap_is_waiting(const struct caller *caller)
{
    uint64_t id = caller->trap;
    return ioctl(caller->doors->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &id) == 0;
}

static int copy_target(struct call *call, const struct call_target *from, char *buffer,
                       struct target *to)
{
    bool by_descriptor = call->kind == CALL_UTIMES && from->fd != AT_FDCWD;
    if (from->path || !(by_descriptor || strchr(call_form_of(call->syscall)->roles, 'o'))) {
        int error = caller_read_string(call->caller, from->path, buffer, WIRE_STRING_MAX);
        if (error)
            return error;
        to->path = buffer;
    }
    if (to->path && to->path[0] == '/' &&
        !(call->syscall == SYS_openat2 && (call->number[0] & RESOLVE_IN_ROOT)))
        return 0;
    to->fd = caller_pin_fd(call->caller, from->fd);
    bool may_be_empty = call->kind != CALL_OPEN && (call->flags & AT_EMPTY_PATH);
    if (to->fd < 0 && errno == EBADF && to->path && !to->path[0] && !may_be_empty)
        return ENOENT;
    return to->fd >= 0 ? 0 : errno == EACCES ? EPERM : errno;
}

static int copy_timevals(struct caller *caller, uintptr_t address, struct timespec times[2])
{
    struct timeval values[2];
    int error = caller_read(caller, address, values, sizeof values);
    for (size_t i = 0; i < 2 && !error; i++) {
        if (values[i].tv_usec < 0 || values[i].tv_usec >= 1000000)
            return EINVAL;
        times[i] = (struct timespec){values[i].tv_sec, values[i].tv_usec * 1000};
    }
    return error;
}

static int copy_times(struct caller *caller, const struct call_arguments *from,
                      struct timespec times[2])
{
    if (from->data_role == 'T')
        return caller_read(caller, from->data, times, 2 * sizeof times[0]);
    if (from->data_role == 'V')
        return copy_timevals(caller, from->data, times);
    struct utimbuf seconds = {0};
    int error = caller_read(caller, from->data, &seconds, sizeof seconds);
    times[0] = (struct timespec){.tv_sec = seconds.actime};
    times[1] = (struct timespec){.tv_sec = seconds.modtime};
    return error;
}

/* Copies the leading arguments, as many as fit. */
static int copy_arguments(struct call *call, uintptr_t list, char *buffer)
{
    struct caller *caller = call->caller;
    size_t *size = &call->size;
    for (*size = 0; WIRE_DATA_MAX - *size > ARGUMENT_KEPT; list += sizeof(uintptr_t)) {
        uintptr_t argument = 0;
        int error = caller_read(caller, list, &argument, sizeof argument);
        if (error || !argument)
            return error;
        error = caller_read_string(caller, argument, buffer + *size, ARGUMENT_KEPT);
        if (error && error != ENAMETOOLONG)
            return error;
        call->shortened |= error == ENAMETOOLONG;
        buffer[*size + ARGUMENT_KEPT] = '\0';
        *size += strlen(buffer + *size) + 1;
    }
    call->shortened = true;
    return 0;
}

static int copy_data(struct call *call, const struct call_arguments *from, struct copies *copies)
{
    if (!from->data_role || (!from->data && !from->size))
        return 0;
    call->data = copies->data.bytes;
    if (from->data_role == 'a')
        return call->caller->doors->setup.reads_arguments || caller_nest(call->caller)
                   ? copy_arguments(call, from->data, copies->data.bytes)
                   : 0;
    if (from->data_role != 'b') {
        call->size = sizeof copies->data.times;
        return copy_times(call->caller, from, copies->data.times);
    }
    if (from->size > WIRE_DATA_MAX)
        return call->kind == CALL_SETXATTR ? E2BIG : EINVAL;
    call->size = from->size;
    return caller_read(call->caller, from->data, copies->data.bytes, from->size);
}

static int copy_name(struct call *call, uintptr_t address, char *buffer)
{
    call->name = buffer;
    return caller_read_string(call->caller, address, buffer, WIRE_STRING_MAX);
}

/* A program whose memory is hidden may have a fallback. */
static int copy_how(struct caller *caller, struct call_arguments *arguments, char *buffer)
{
    uint64_t how[3];
    if (arguments->size < sizeof how || arguments->size > HOW_SIZE_MAX)
        return arguments->size < sizeof how ? EINVAL : E2BIG;
    int error = caller_read(caller, arguments->data, buffer, arguments->size);
    for (size_t i = sizeof how; i < arguments->size && !error; i++)
        error = buffer[i] ? E2BIG : 0;
    if (error)
        return error == EPERM ? ENOSYS : error;
    memcpy(how, buffer, sizeof how);
    return call_sort_how(how, arguments) ? 0 : EINVAL;
}

static int decode(const struct call_form *form, struct call *call, struct copies *copies)
{
    struct call_arguments from;
    call_sort_arguments(form, call->raw, &from);
    int error = from.data_role == 'h' ? copy_how(call->caller, &from, copies->data.bytes) : 0;
    call->kind = form->kind;
    call->flags = from.flags;
    call->mode = from.mode;
    memcpy(call->number, from.number, sizeof call->number);

    if (strchr(form->roles, 'n'))
        error = copy_name(call, from.name, copies->name);
    for (size_t i = 0; i < 2 && !error; i++)
        if (from.target[i].used && form->roles[0] != 's')
            error = copy_target(call, &from.target[i], copies->path[i], &call->target[i]);
    if (!error)
        error = copy_data(call, &from, copies);
    call->unreadable = error == EPERM;
    if (call->unreadable)
        return 0;
    return error ? error : !form->roles[0] || trap_is_waiting(call->caller) ? 0 : ESRCH;
}

/* The broker's copy is closed before the caller goes on: it would keep a lock held, or a new
 * program from being executed. */
static struct answer deliver(struct caller *caller, struct answer answer)
{
    AUTO_FD int fd = answer.fd;
    return answer_result(caller_install_fd(caller, fd, -1, answer.close_on_exec));
}

void trap_reply(struct caller *caller, struct answer answer)
{
    if (answer.fd >= 0)
        answer = deliver(caller, answer);
    struct seccomp_notif_resp response = {.id = caller->trap};
    if (answer.kind == ANSWER_PROCEED)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (answer.kind == ANSWER_FAILED)
        response.error = (int)-answer.value;
    else
        response.val = answer.value;
    /* This fails only when the caller is gone. */
    ioctl(caller->doors->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/* Natively, an open fails for want of a descriptor before it makes or empties anything. */
static bool lacks_descriptor(const struct call *call)
{
    struct rlimit limit;
    if (call->kind != CALL_OPEN || !(call->flags & (O_CREAT | O_TRUNC)) || call->unreadable ||
        prlimit(call->caller->thread, RLIMIT_NOFILE, NULL, &limit) != 0)
        return false;
    for (int number = (int)limit.rlim_cur; number-- > 0;) {
        AUTO_FD int pin = caller_pin_fd(call->caller, number);
        if (pin < 0)
            return false;
    }
    return true;
}

/* Nothing can be locked or executed through a channel, so this saves the caller a wake-up. */
void trap_reply_with_channel(struct caller *caller, int channel)
{
    struct seccomp_notif_addfd addition = {
        .id = caller->trap,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = (unsigned)channel,
        .newfd_flags = O_CLOEXEC,
    };
    if (ioctl(caller->doors->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &addition) < 0)
        trap_reply(caller, answer_errno(errno));
    close(channel);
}

/* A process chooses its own name, so its word for that is as good as /proc's. */
void trap_meet_caller(struct doors *doors, const struct seccomp_notif *notification,
                      struct caller *caller)
{
    const struct seccomp_data *data = &notification->data;
    *caller = (struct caller){.doors = doors,
                              .channel = -1,
                              .trap = notification->id,
                              .thread = (pid_t)notification->pid,
                              .identity.nest = nest_of_process((pid_t)notification->pid)};
    if ((data->nr != SYS_execve && data->nr != SYS_socket) || data->args[5] != MARK_NAMED ||
        caller_process(caller) != caller->thread)
        return;
    caller->identity.pid = caller->thread;
    memcpy(caller->identity.program, &data->args[3], sizeof caller->identity.program - 1);
}

_Static_assert(sizeof(struct copies) <= WIRE_CALL_MAX, "a trap must fit a thread's room");

void trap_serve(struct doors *doors, const struct seccomp_notif *notification, void *room)
{
    struct caller caller;
    trap_meet_caller(doors, notification, &caller);
    struct call call = {
        .caller = &caller,
        .kind = CALL_REFUSED,
        .target = {{.fd = -1}, {.fd = -1}},
        .trapped = true,
        .syscall = notification->data.nr,
    };
    memcpy(call.raw, notification->data.args, sizeof call.raw);

    const struct call_form *form = call_form_of(call.syscall);
    int error = form ? decode(form, &call, room) : 0;
    if (call.syscall == SYS_socket && (int)call.raw[2] == GREETING_PROTOCOL)
        call.kind = CALL_GREETING;
    if (call.syscall == SYS_socket && (int)call.raw[2] == NEST_PROTOCOL)
        call.kind = CALL_NEST;
    if (!error && lacks_descriptor(&call))
        error = EMFILE;
    struct answer answer = error ? answer_errno(error) : doors_route(&call);
    doors_release_call(&call);
    trap_reply(&caller, answer);
    doors_do_chore(doors);
}
