/* The broker's side of a mailbox (common/linux/mailbox.h). */
#include "broker/sandbox/caller/linux/doors.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "common/scope.h"

_Static_assert((size_t)MAILBOX_CAPACITY <= WIRE_CALL_MAX, "a call must fit a thread's room");

static int fetch(const struct postbox *box, int number)
{
    return number == AT_FDCWD ? openat(box->thread_directory, "cwd", O_PATH | O_CLOEXEC)
                              : (int)syscall(SYS_pidfd_getfd, box->thread, number, 0);
}

/* Both descriptors mean this thread for ever, if it is still waiting once they are open. */
static bool pin_thread(struct postbox *box, struct caller *caller)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d", caller->thread);
    box->thread_directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    box->thread = caller_pin_thread(caller);
    if (box->thread_directory < 0 || box->thread < 0)
        return false;
    /* A host that lets the broker fetch descriptors gets as far as looking for this one. */
    return fetch(box, -1) < 0 && errno == EBADF && trap_is_waiting(caller);
}

static bool has_processors(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) != 0 || CPU_COUNT(&allowed) > 1;
}

int postbox_make(struct postbox *box, struct caller *caller)
{
    if (!has_processors() || !pin_thread(box, caller))
        return -1;
    void *page;
    int fd = process_share_memory("postern-mailbox", sizeof *box->shared, &page);
    box->shared = fd < 0 ? NULL : page;
    return fd;
}

void postbox_clear(struct postbox *box)
{
    if (box->shared)
        munmap(box->shared, sizeof *box->shared);
    scope_close(&box->thread);
    scope_close(&box->thread_directory);
}

void postbox_open(struct postbox *box)
{
    box->open = box->shared && !box->out_of_reach;
    if (box->open)
        atomic_store_explicit(&box->shared->lid, MAILBOX_OPEN, memory_order_release);
}

bool postbox_has_news(const struct postbox *box)
{
    for (int looks = 0; looks < MAILBOX_LOOKS; looks++)
        if (box->shared->lid != MAILBOX_OPEN)
            return true;
    return false;
}

bool postbox_shut(struct postbox *box)
{
    box->posted = box->open && atomic_exchange(&box->shared->lid, MAILBOX_SHUT) == MAILBOX_POSTED;
    box->open = false;
    return box->posted;
}

bool postbox_collect(struct postbox *box, void *room, struct message *message)
{
    const struct mailbox *shared = box->shared;
    size_t size = shared->size;
    size_t count = shared->fd_count;
    *message = (struct message){.bytes = room};
    if (size > MAILBOX_CAPACITY || count > COUNT_OF(message->fds))
        return true; /* as an empty message, which costs the channel */
    message->size = size;
    memcpy(room, shared->call, size);
    while (message->fd_count < count) {
        int fd = fetch(box, shared->fds[message->fd_count]);
        if (fd < 0) {
            box->out_of_reach = errno != EBADF && errno != EMFILE;
            return false;
        }
        message->fds[message->fd_count++] = fd;
    }
    return true;
}

bool postbox_reply(struct postbox *box, enum mailbox_reply reply, struct answer answer)
{
    if (!box->posted)
        return false;
    atomic_store_explicit(&box->shared->answer, answer.kind, memory_order_relaxed);
    atomic_store_explicit(&box->shared->value, answer.value, memory_order_relaxed);
    return atomic_compare_exchange_strong(&box->shared->reply, &(uint32_t){MAILBOX_AWAITED}, reply);
}
