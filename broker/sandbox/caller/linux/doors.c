/* The two doors, each with a pool of threads, and what they know of a caller. */
#include "broker/sandbox/caller/linux/doors.h"

#include <linux/audit.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "common/linux/abi.h"
#include "common/scope.h"

enum {
    POOL_SIZE_MIN = 3,
    THREADS_PER_PROCESSOR = 3,
    DESCRIPTORS_PER_THREAD = 64, /* of the limit, so that the calls in hand take a small share */
    CHANNEL_SHARE = 8,
    X32_FIRST = 1 << 30,
    X32_END = X32_FIRST + 1024,
    DESCRIPTORS_COUNTED_MAX = 1 << 14,
};

#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64) /* newer than the oldest supported headers */

static bool receive_trap(struct doors *doors, union job *job)
{
    for (;;) {
        job->notification = (struct seccomp_notif){0};
        if (ioctl(doors->listener, SECCOMP_IOCTL_NOTIF_RECV, &job->notification) == 0)
            return true;
        struct pollfd listener = {.fd = doors->listener};
        if ((errno != EINTR && errno != ENOENT) || poll(&listener, 1, 0) > 0)
            return false;
    }
}

/* The kernel can hand a trap and its answer over on one processor, which spares two wake-ups. Where
 * calls come thick and fast, it would gather every caller there, so it is asked to only while the
 * traps are those of programs that start. Before Linux 6.6 it cannot. */
static void choose_wake_up(struct doors *doors, bool in_place)
{
    if (doors->wakes_in_place != in_place &&
        atomic_exchange(&doors->wakes_in_place, in_place) != in_place)
        ioctl(doors->listener, NOTIF_SET_FLAGS, (unsigned long)in_place);
}

static void serve_trap(struct doors *doors, union job *job, void *room)
{
    struct seccomp_data *data = &job->notification.data;
    if (data->arch != NATIVE_ARCHITECTURE || (data->nr >= X32_FIRST && data->nr < X32_END))
        data->nr = SYS_FOREIGN;
    int protocol = (int)data->args[2];
    bool wants_channel =
        data->nr == SYS_socket && (protocol == CHANNEL_PROTOCOL || protocol == MAILBOX_PROTOCOL);
    choose_wake_up(doors, wants_channel || data->nr == SYS_execve);
    if (wants_channel)
        channel_open(doors, &job->notification, room);
    else
        trap_serve(doors, &job->notification, room);
}

static void share_out(struct doors *doors)
{
    struct rlimit limit = {0};
    cpu_set_t allowed = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    sched_getaffinity(0, sizeof allowed, &allowed);
    int descriptors = (int)MIN(limit.rlim_cur, (rlim_t)DESCRIPTORS_COUNTED_MAX);
    int size =
        MIN(CPU_COUNT(&allowed) * THREADS_PER_PROCESSOR, descriptors / DESCRIPTORS_PER_THREAD);
    doors->pool_size = MAX(size, POOL_SIZE_MIN);
    doors->parking.spare_descriptors = descriptors / CHANNEL_SHARE;
}

struct doors *doors_new(const struct doors_setup *setup)
{
    struct doors *doors = memory_new(sizeof *doors);
    process_pin_own_descriptors();
    doors->setup = *setup;
    doors->trap_pool = (struct pool){.doors = doors, .take = receive_trap, .serve = serve_trap};
    doors->channel_pool =
        (struct pool){.doors = doors, .take = parking_take, .serve = channel_resume};
    doors->parking.ready = epoll_create1(EPOLL_CLOEXEC);
    pthread_mutex_init(&doors->parking.lock, NULL);
    share_out(doors);
    pthread_rwlock_init(&doors->deliveries, NULL);
    sem_init(&doors->opened, 0, 0);
    waiting_start(doors, setup->base);
    return doors;
}

struct answer doors_route(const struct call *call)
{
    const struct doors_setup *setup = &call->caller->doors->setup;
    return setup->route(setup->route_context, call);
}

void doors_do_chore(const struct doors *doors)
{
    if (doors->setup.chore)
        doors->setup.chore(doors->setup.chore_context);
}

void doors_serve(struct doors *doors, int listener)
{
    doors->listener = listener;
    doors->trap_pool.idle = doors->trap_pool.threads = 2;
    sem_post(&doors->opened);
    pool_work(&doors->trap_pool, true);
}

void doors_serve_second(struct doors *doors)
{
    while (sem_wait(&doors->opened) != 0)
        continue;
    pool_work(&doors->trap_pool, true);
}

void doors_release_call(struct call *call)
{
    scope_close(&call->target[0].fd);
    scope_close(&call->target[1].fd);
}

/* Most callers are their process's first thread, and reading a status is slow. */
static pid_t process_of(pid_t thread)
{
    struct process_status status = {.leader = thread};
    if (syscall(SYS_tgkill, thread, thread, 0) != 0)
        process_read_status(thread, &status);
    return status.leader;
}

const struct identity *caller_identity(struct caller *caller)
{
    if (caller->identity.pid)
        return &caller->identity;
    caller->identity.pid = process_of(caller->thread);
    process_read_name(caller->identity.pid, caller->identity.program);
    return &caller->identity;
}

void caller_recognise(struct caller *caller, const struct identity *identity)
{
    struct nest *nest = caller->identity.nest;
    caller->identity = *identity;
    caller->identity.nest = nest;
}

struct nest *caller_nest(const struct caller *caller)
{
    return caller->identity.nest;
}

void caller_recognise_umask(struct caller *caller, mode_t mask)
{
    caller->umask = mask;
    caller->knows_umask = true;
}

struct caller *caller_for_self(void)
{
    struct caller *caller = memory_new(sizeof *caller);
    caller->thread = getpid();
    return caller;
}

pid_t caller_known_id(const struct caller *caller)
{
    return caller->identity.pid ? caller->identity.pid : caller->thread;
}

pid_t caller_process(const struct caller *caller)
{
    return process_of(caller_known_id(caller));
}

pid_t caller_thread(const struct caller *caller)
{
    return caller->thread;
}

mode_t caller_umask(struct caller *caller)
{
    if (!caller->knows_umask) {
        struct process_status status = {.umask = 077};
        process_read_status(caller->thread, &status);
        caller_recognise_umask(caller, status.umask);
    }
    return caller->umask;
}

void caller_await_deliveries(struct caller *caller)
{
    AUTO_RWLOCK pthread_rwlock_t *lock = scope_lock_exclusive(&caller->doors->deliveries);
}
