/* What the two doors share. */
#ifndef POSTERN_SANDBOX_CALLER_LINUX_DOORS_H
#define POSTERN_SANDBOX_CALLER_LINUX_DOORS_H

#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "broker/sandbox/caller/message.h"
#include "broker/sandbox/caller/process.h"
#include "common/linux/mailbox.h"
#include "common/memory.h"

struct caller {
    struct doors *doors;
    int channel;   /* or -1 for a trap */
    uint64_t trap; /* the notification's id */
    pid_t thread;
    struct identity identity; /* its pid is 0 until it has been looked up */
    mode_t umask;
    bool knows_umask;

    char reply[WIRE_REPLY_DATA_MAX];
    size_t reply_size;

    /* While its call blocks. */
    LIST_ENTRY(caller) waiting;
    pthread_t server;
    unsigned ticks_signalled;
    atomic_int interruption; /* the errno to answer with */
};

union job {
    struct seccomp_notif notification;
    struct channel *channel;
};

struct pool {
    struct doors *doors;
    bool (*take)(struct doors *doors, union job *job); /* waits; false once no more can come */
    void (*serve)(struct doors *doors, union job *job, void *room);
    atomic_int threads;
    atomic_int idle;
    atomic_int delayed;
    atomic_uint taken;
    atomic_bool has_standby;
    unsigned ticks_starving; /* the event loop's */
};

struct parking {
    pthread_mutex_t lock;
    struct channel *channels; /* oldest first */
    uint64_t tickets;
    int ready;
    atomic_int spare_descriptors;
};

struct doors {
    struct doors_setup setup;
    int listener;
    sem_t opened;
    atomic_bool wakes_in_place;

    struct pool trap_pool;
    struct pool channel_pool;
    int pool_size;
    atomic_int kept_channels;
    struct parking parking;
    pthread_rwlock_t deliveries;

    pthread_mutex_t waiting_lock;
    LIST_HEAD(, caller) waiting;
    struct event *watch;
    bool watching;
};

/* Closes the call's descriptors. The broker's copies must not be found to outlive the caller's.
 */
void doors_release_call(struct call *call);
struct answer doors_route(const struct call *call);
void doors_do_chore(const struct doors *doors);

/* Each serving thread has WIRE_CALL_MAX bytes of `room` for the call in hand. */

/* trap.c */
void trap_meet_caller(struct doors *doors, const struct seccomp_notif *notification,
                      struct caller *caller);
void trap_serve(struct doors *doors, const struct seccomp_notif *notification, void *room)
    __attribute__((nonnull));
void trap_reply(struct caller *caller, struct answer answer);
void trap_reply_with_channel(struct caller *caller, int channel); /* which it takes */
bool trap_is_waiting(const struct caller *caller);

/* channel.c: answers the trap that asked for a channel, and serves that while it is busy. */
void channel_open(struct doors *doors, const struct seccomp_notif *notification, void *room);
/* The same for one that parking_take() has found a message in. */
void channel_resume(struct doors *doors, union job *job, void *room);
bool parking_take(struct doors *doors, union job *job);

/* pool.c. A thread that is to work must have been counted, as idle too; pool_add_thread() does. */
void pool_work(struct pool *pool, bool stays);
bool pool_add_thread(struct pool *pool);
/* These are about this thread, and its pool. */
void pool_end_delay(void);
bool pool_has_listener(void);

/* memory.c: a pidfd for a trapped thread, or -1. Before Linux 6.9 only a first thread has one. */
int caller_pin_thread(const struct caller *caller);

/* mailbox.c: a channel's mailbox, and what the broker alone knows of it. All but the first and
 * postbox_has_news() are harmless for a channel that has none. */
struct postbox {
    struct mailbox *shared;
    int thread;
    int thread_directory;
    bool open;
    bool posted;       /* the call in hand came this way */
    bool out_of_reach; /* the thread is gone, or has hidden its descriptors */
};

#define POSTBOX_INIT                         \
    {                                        \
        .thread = -1, .thread_directory = -1 \
    }

/* For a trapped caller. Returns the descriptor to send it, or -1 if it is to do without. */
int postbox_make(struct postbox *box, struct caller *caller);
void postbox_clear(struct postbox *box);
void postbox_open(struct postbox *box);
bool postbox_has_news(const struct postbox *box);
/* Returns whether a call was posted. */
bool postbox_shut(struct postbox *box);
/* Copies that call. The message owns whatever descriptors were fetched; false if not all were.
 */
bool postbox_collect(struct postbox *box, void *room, struct message *message);
/* False if the thread is waiting at the socket. */
bool postbox_reply(struct postbox *box, enum mailbox_reply reply, struct answer answer);

/* waiting.c */
void waiting_start(struct doors *doors, struct event_base *base);

#endif
