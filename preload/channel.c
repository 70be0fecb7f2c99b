/* The process's channels to the broker.
 *
 * Each exchange has a channel to itself, so threads and signal handlers need no lock. A few stay
 * open for reuse; the program may close or replace any of them, so each is checked before use.
 * A vfork child shares this memory but not the descriptors, and opens one just for the exchange.
 */
#include "preload/preload.h"

#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/polling.h"

enum {
    SLOTS = 8,
    /* Above the numbers that scripts name, and within the kernel's first descriptor table, which
     * takes milliseconds to grow in a process with threads. */
    LOWEST_NUMBER = 43,
};

struct slot {
    atomic_bool busy;
    struct polling polling;
    int fd; /* 0 while there is none */
    dev_t device;
    ino_t inode;
};

static struct slot slots[SLOTS];
static atomic_long owner; /* the process that the slots' descriptors belong to */

static bool is_intact(const struct slot *slot)
{
    struct stat status = {0};
    return slot->fd && RAW(fstat, slot->fd, (long)&status) == 0 && status.st_dev == slot->device &&
           status.st_ino == slot->inode;
}

static void adopt_slots(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        if (is_intact(&slots[i]))
            RAW(close, slots[i].fd);
        slots[i].fd = 0;
        slots[i].busy = false;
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
static int open_channel(void)
{
    long low;
    do
        low = RAW(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, CHANNEL_PROTOCOL);
    while (low == -EINTR);
    if (low < 0)
        return -1;
    long high = RAW(fcntl, low, F_DUPFD_CLOEXEC, LOWEST_NUMBER);
    RAW(close, low);
    return high < 0 ? -1 : (int)high;
}

static bool fill_slot(struct slot *slot)
{
    struct stat status = {0};
    int fd = open_channel();
    slot->fd = fd < 0 || RAW(fstat, fd, (long)&status) != 0 ? 0 : fd;
    slot->polling = POLLING_INIT;
    slot->device = status.st_dev;
    slot->inode = status.st_ino;
    return slot->fd;
}

bool channel_take(struct lease *lease)
{
    size_t usable = owner == RAW(getpid, 0) ? SLOTS : 0;
    for (struct slot *slot = slots; slot < slots + usable; slot++) {
        if (atomic_exchange(&slot->busy, true))
            continue;
        bool ready = is_intact(slot) || fill_slot(slot);
        *lease = (struct lease){slot, slot->fd};
        slot->busy = ready;
        return ready;
    }
    *lease = (struct lease){NULL, open_channel()};
    return lease->fd >= 0;
}

bool channel_is_open(void)
{
    return slots[0].fd && owner == RAW(getpid, 0);
}

static bool has_reply(int channel)
{
    struct pollfd wanted = {.fd = channel, .events = POLLIN};
    return RAW(ppoll, (long)&wanted, 1, (long)&(struct timespec){0}) != 0;
}

void channel_expect_reply(const struct lease *lease)
{
    if (lease->slot)
        polling_wait(&lease->slot->polling, has_reply, lease->fd);
}

void channel_give_back(struct lease *lease, bool intact)
{
    struct slot *slot = lease->slot;
    if (!slot) {
        RAW(close, lease->fd);
        return;
    }
    if (!intact && is_intact(slot)) {
        RAW(close, slot->fd);
        slot->fd = 0;
    }
    slot->busy = false;
}
