/* The process's channels to the broker.
 *
 * Each exchange has a channel to itself, so threads and signal handlers need no lock. A few stay
 * open for reuse; the program may close or replace any of them, so each is checked before use.
 * A vfork child shares this memory but not the descriptors, and opens one just for the exchange.
 */
#include "preload/preload.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "common/polling.h"

enum {
    SLOTS = 8,
    /* Above the numbers that scripts name, and within the kernel's first descriptor table, which
     * takes milliseconds to grow in a process with threads. */
    LOWEST_NUMBER = 43,
    /* A thread that has made this many calls in a row will repay the cost of a mailbox. */
    STREAK_FOR_MAILBOX = 32,
};

struct slot {
    atomic_bool busy;
    struct polling polling;
    int fd; /* 0 while there is none */
    dev_t device;
    ino_t inode;

    long thread; /* that used it last, and how many times in a row */
    unsigned streak;
    struct mailbox *mailbox;
    atomic_long mailbox_thread;
};

static struct slot slots[SLOTS];
static atomic_long owner; /* the process that the slots' descriptors belong to */

static bool is_intact(const struct slot *slot)
{
    struct stat status = {0};
    return slot->fd && RAW(fstat, slot->fd, (long)&status) == 0 && status.st_dev == slot->device &&
           status.st_ino == slot->inode;
}

static void empty_slot(struct slot *slot, bool in_use)
{
    if (is_intact(slot))
        RAW(close, slot->fd);
    if (slot->mailbox)
        mailbox_abandon(slot->mailbox, in_use);
    slot->fd = 0;
    slot->streak = 0;
    slot->mailbox = NULL;
    slot->mailbox_thread = 0;
}

static void adopt_slots(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        empty_slot(&slots[i], slots[i].busy);
        slots[i] = (struct slot){0};
    }
    owner = RAW(getpid, 0);
}

static void after_fork(void)
{
    adopt_slots();
    ring_note_fork();
}

/* glibc links pthread_atfork statically, to a function that musl does not have. */
__attribute__((constructor)) static void start(void)
{
    typedef int registrar(void (*)(void), void (*)(void), void (*)(void), void *);
    void *_Atomic cache = NULL;
    registrar *at_fork = (registrar *)next_symbol("__register_atfork", &cache);
    if (!at_fork)
        at_fork = (registrar *)next_symbol("pthread_atfork", &cache);
    if (at_fork)
        at_fork(NULL, NULL, after_fork, NULL);
    adopt_slots();
}

/* Moved out of the way, so that what the program opens gets the number that it would natively. */
static int open_channel(long protocol)
{
    long low =
        forward_named(SYS_socket, ARGUMENTS(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, protocol));
    if (low < 0)
        return -1;
    long high = RAW(fcntl, low, F_DUPFD_CLOEXEC, LOWEST_NUMBER);
    RAW(close, low);
    return high < 0 ? -1 : (int)high;
}

static bool fill_slot(struct slot *slot, int fd)
{
    struct stat status = {0};
    slot->fd = fd < 0 || RAW(fstat, fd, (long)&status) != 0 ? 0 : fd;
    slot->polling = POLLING_INIT;
    slot->device = status.st_dev;
    slot->inode = status.st_ino;
    return slot->fd;
}

/* If the broker has none to give, the old channel stays, and is not asked about again soon. */
static void trade_for_mailbox(struct slot *slot, long thread)
{
    int fd = open_channel(MAILBOX_PROTOCOL);
    struct mailbox *mailbox = fd < 0 ? NULL : mailbox_receive(fd);
    if (!mailbox) {
        if (fd >= 0)
            RAW(close, fd);
        return;
    }
    empty_slot(slot, false);
    fill_slot(slot, fd);
    slot->mailbox = mailbox;
    slot->mailbox_thread = thread;
}

static bool prepare_slot(struct slot *slot, long thread)
{
    slot->streak = slot->thread == thread ? slot->streak + 1 : 0;
    slot->thread = thread;
    if (slot->streak == STREAK_FOR_MAILBOX && slot->mailbox_thread != thread)
        trade_for_mailbox(slot, thread);
    if (is_intact(slot))
        return true;
    empty_slot(slot, false);
    return fill_slot(slot, open_channel(CHANNEL_PROTOCOL));
}

static bool owns_slots(long thread)
{
    return owner == thread || owner == RAW(getpid, 0);
}

bool channel_take(struct lease *lease, long thread)
{
    size_t usable = owns_slots(thread) ? SLOTS : 0;
    for (struct slot *slot = slots; slot < slots + usable; slot++) {
        if (atomic_exchange(&slot->busy, true))
            continue;
        bool ready = prepare_slot(slot, thread);
        *lease = (struct lease){slot, slot->fd, slot->mailbox};
        slot->busy = ready;
        return ready;
    }
    *lease = (struct lease){NULL, open_channel(CHANNEL_PROTOCOL), NULL};
    return lease->fd >= 0;
}

bool channel_take_mailbox(struct lease *lease, long thread)
{
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->mailbox_thread != thread || !owns_slots(thread) ||
            atomic_exchange(&slot->busy, true))
            continue;
        *lease = (struct lease){slot, slot->fd, slot->mailbox};
        if (lease->mailbox && slot->mailbox_thread == thread &&
            lease->mailbox->lid == MAILBOX_OPEN && is_intact(slot))
            return true;
        slot->busy = false;
    }
    return false;
}

bool channel_is_open(void)
{
    return slots[0].fd && owner == RAW(getpid, 0);
}

/* The kernel's own, since another preloaded library may have stopped libc's. */
static uint64_t read_clock(void)
{
    struct timespec now = {0};
    RAW(clock_gettime, CLOCK_MONOTONIC, (long)&now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void channel_expect_reply(const struct lease *lease, bool (*has_come)(const void *lease))
{
    if (lease->slot)
        polling_wait(&lease->slot->polling, has_come, lease, read_clock);
}

void channel_give_back(struct lease *lease, bool intact)
{
    if (!lease->slot) {
        RAW(close, lease->fd);
        return;
    }
    if (!intact)
        empty_slot(lease->slot, false);
    lease->slot->busy = false;
}
