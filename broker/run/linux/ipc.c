/* System V shared memory, semaphores and message queues. They have no path for Landlock to guard,
 * so the broker makes them, and the run may use only those. */
#include "broker/run/route.h"

#include <search.h>
#include <sys/ipc.h>
#include <sys/syscall.h>

#include "common/scope.h"

/* An object is known by the call that made it and its id, packed into a pointer's bits. */
static void *key_of(long maker, int id)
{
    return (void *)((uintptr_t)maker << 32 | (uint32_t)id);
}

static int compare(const void *left, const void *right)
{
    return ((uintptr_t)left > (uintptr_t)right) - ((uintptr_t)left < (uintptr_t)right);
}

static long maker_of(long syscall)
{
    switch (syscall) {
    case SYS_shmget:
    case SYS_shmat:
    case SYS_shmctl:
        return SYS_shmget;
    case SYS_semget:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_semctl:
        return SYS_semget;
    default:
        return SYS_msgget;
    }
}

static struct answer refuse(struct services *services, const struct request *request)
{
    return judge_refuse(&services->judge, request->caller, OP_CALL,
                        call_form_of(request->syscall)->name,
                        verdict_fixed("an IPC object that the run did not make", false), EACCES);
}

static long get(const struct request *request, int flags)
{
    if (request->syscall == SYS_msgget)
        return syscall(SYS_msgget, request->raw[0], flags);
    return syscall(request->syscall, request->raw[0], request->raw[1], flags);
}

static struct answer get_own(struct services *services, const struct request *request)
{
    int flags = (int)request->raw[request->syscall == SYS_msgget ? 1 : 2];
    if ((flags & IPC_CREAT) || (key_t)request->raw[0] == IPC_PRIVATE) {
        long made = get(request, flags | IPC_EXCL);
        if (made >= 0 &&
            !tsearch(key_of(request->syscall, (int)made), &services->ipc_objects, compare))
            abort();
        if (made >= 0 || errno != EEXIST || (flags & IPC_EXCL))
            return answer_result(made);
    }
    long id = get(request, flags & ~IPC_CREAT);
    if (id < 0 || tfind(key_of(request->syscall, (int)id), &services->ipc_objects, compare))
        return answer_result(id);
    return refuse(services, request);
}

/* The ids of what is gone give their native errno. */
static bool is_gone(long maker, int id)
{
    long status[32];
    long result = maker == SYS_semget ? syscall(SYS_semctl, id, 0, IPC_STAT, status)
                                      : syscall(maker == SYS_shmget ? SYS_shmctl : SYS_msgctl, id,
                                                IPC_STAT, status);
    return result < 0 && (errno == EINVAL || errno == EIDRM);
}

struct answer ipc_call(struct services *services, const struct request *request)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&services->ipc_lock);
    long maker = maker_of(request->syscall);
    if (maker == request->syscall)
        return get_own(services, request);

    int id = (int)request->raw[0];
    if (is_gone(maker, id)) {
        tdelete(key_of(maker, id), &services->ipc_objects, compare);
        return answer_errno(EINVAL);
    }
    return tfind(key_of(maker, id), &services->ipc_objects, compare) ? answer_proceed()
                                                                     : refuse(services, request);
}
