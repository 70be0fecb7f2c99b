/* The library that is injected into every dynamically linked program of a run.
 *
 * It holds no policy and is not trusted: without it, the same calls trap and get the same verdicts.
 * What it adds is host names, calls that a signal cannot spoil, and service for programs whose
 * memory the broker may not read.
 *
 * A hook may run before constructors, inside an allocator, in a signal handler, after vfork, or on
 * a tiny stack. So nothing here allocates, locks or has a large frame, and errno changes only when
 * a hook fails. Internally, an error is a negated errno.
 */
#ifndef POSTERN_PRELOAD_H
#define POSTERN_PRELOAD_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/calls.h"
#include "common/linux/abi.h"
#include "common/linux/mailbox.h"
#include "common/ring.h"
#include "common/wire.h"
#include "preload/linux/raw.h"

/* Defines the libc function `name`. The C name differs, so that it cannot clash with whichever
 * prototype or macro this libc's headers have for it. */
#define HOOK(type, name, ...)                                                            \
    __attribute__((visibility("default"))) type hook_##name(__VA_ARGS__) __asm__(#name); \
    type hook_##name(__VA_ARGS__)
#define HOOK_ALIAS(other, name)                                 \
    extern __typeof__(hook_##name) hook_##other __asm__(#other) \
        __attribute__((alias(#name), visibility("default")))

/* libc's own definition of a function that is hooked, or NULL. */
#define NEXT(name)                                              \
    __extension__({                                             \
        static void *_Atomic cached;                            \
        (__typeof__(hook_##name) *)next_symbol(#name, &cached); \
    })

#define ARGUMENTS(...) ((const long[6]){__VA_ARGS__})

/* From the internal convention to libc's. */
static inline long result_of(long result)
{
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

/* For a call that cannot block for long, so that a signal has only kept it from being made. */
static inline long until_seen(long number, const long raw[6])
{
    long result;
    do
        result = raw_call(number, raw);
    while (result == -EINTR);
    return result;
}

/* ---- linux/symbols.c ---- */

void *next_symbol(const char *name, void *_Atomic *cache);
/* Whether the library whose code is at `address` has an RPATH or a RUNPATH. */
bool library_has_search_path(uintptr_t address);
/* The path that this library was loaded by. */
const char *own_path(void);

/* ---- channel.c ---- */

/* A channel that is free for one exchange. */
struct lease {
    struct slot *slot;
    int fd;
    struct mailbox *mailbox; /* or NULL; it may be another thread's */
};

bool channel_take(struct lease *lease, long thread);
/* The same, but only if the broker is watching a mailbox of this thread's. */
bool channel_take_mailbox(struct lease *lease, long thread);
/* Whether an exchange would find one ready. */
bool channel_is_open(void);
/* May return before the reply has come. */
void channel_expect_reply(const struct lease *lease, bool (*has_come)(const void *lease));
void channel_give_back(struct lease *lease, bool intact);

/* ---- exchange.c ---- */

struct exchange {
    struct wire_value call[CALL_SLOTS];
    int fds[2]; /* or AT_FDCWD */
    size_t fd_count;
    bool needs_number;  /* it must fail, having done nothing, if no descriptor could come back */
    bool close_on_exec; /* for the descriptor that comes back */
    bool cancellable;
    bool cancelled;

    enum answer_kind answer;
    long value; /* the descriptor, if one came */
    void *data; /* room for a lookup's reply, or NULL */
    size_t size;
};

void exchange_init(struct exchange *exchange, enum call_kind kind);
/* False if the broker did not answer. */
bool exchange_run(struct exchange *exchange);

/* ---- mailbox.c ---- */

/* Maps the one that a new channel begins with. NULL on failure. */
struct mailbox *mailbox_receive(int channel);
/* A child that a signal handler forked may yet return into its parent's exchange: with `in_use`, it
 * finds a mailbox that is shut. */
void mailbox_abandon(struct mailbox *mailbox, bool in_use);
/* False if the call does not fit, or the broker has stopped looking. */
bool mailbox_post(struct mailbox *mailbox, const struct exchange *exchange);
/* False if the reply will be on the socket. */
bool mailbox_collect(const struct lease *lease, struct exchange *exchange);
/* Tells the broker to look at the socket. */
void mailbox_shut(struct mailbox *mailbox);

/* ---- forward.c ---- */

/* Does a system call of the table through the broker; failing that, by trapping. */
long forward(long number, const long raw[6]);
/* The same, with bytes that stand for the call's argument list. */
long forward_with(long number, const long raw[6], struct wire_value data, bool cancellable);
/* Makes a call that may trap, again if a signal came before the broker saw it. */
long forward_by_trap(long number, const long raw[6]);
/* The same for a call of three arguments, sparing the broker a look for the process's name. */
long forward_named(long number, const long raw[6]);
/* Makes a call at which a thread may be cancelled, as libc's wrappers do. */
long call_cancellable(long number, const long raw[6]);
/* Ends the thread, if it has been cancelled. */
void call_honour_cancellation(void);
void forward_note_umask(mode_t mask);

/* ---- open.c ---- */

long open_at(int directory, const char *path, int flags, mode_t mode, bool cancellable);

/* Whether a stat gives `result`, which then needs no verdict. Never in a trace: that wants to know.
 */
bool open_foresees(long result, int directory, const char *path, int at_flags);

/* Whether this run sends every read to the broker. */
bool open_reads_trap(void);

/* ---- ring.c ---- */

/* A record that is being written. Its lane is held until it is published. */
struct ring_draft {
    struct ring *ring;
    struct ring_lane *lane;
    struct ring_record *record;
};

/* NULL unless the run is traced. */
struct ring *ring_find(void);
void ring_note_fork(void);
uint64_t ring_now(void);
/* Waits for room for `most` bytes, and fills in the pid and the stamp. */
bool ring_begin(struct ring_draft *draft, size_t most);
void ring_publish(const struct ring_draft *draft, const char *end);

/* ---- linux/names.c ---- */

/* In decimal, with no NUL. Returns the end. */
char *names_put_number(char *out, unsigned long number);
size_t names_of_descriptor(char *out, int fd);
/* For a `name` that is no symlink. Nothing, unless it is a single component. */
size_t names_of_entry(char *out, int directory, const char *name, const struct ring_draft *draft);

/* ---- report.c. Both do nothing unless the run is traced. ---- */

void report_read(int directory, const char *path, int flags, long result, uint64_t began);
void report_missing_program(const char *path);

/* ---- environment.c ---- */

/* Calls `start` with `environment`, or with a copy that has this library in LD_PRELOAD. */
long with_preload(char *const *environment, long (*start)(char *const *, const void *),
                  const void *context);
const char *environment_find(char *const *environment, const char *prefix);
bool environment_has_preload(char *const *environment);
/* The value of LD_PRELOAD, or "". */
const char *environment_preloads(char *const *environment);

/* ---- held.c ---- */

/* Keeps signals waiting while libc makes calls that trap. Returns the mask to restore. */
uint64_t signals_hold(void);
void signals_release(uint64_t mask);

#endif
