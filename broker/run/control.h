/* The socket between the launcher and the broker. Both are the same program, so a packet is a
 * struct; its closing tells each that the other has died. */
#ifndef POSTERN_RUN_CONTROL_H
#define POSTERN_RUN_CONTROL_H

#include "broker/run/plan.h"

enum {
    LINGER_MS = 500,  /* for what the command left to end by itself, as a server that it stopped */
    GRACE_SECONDS = 3 /* between TERM and KILL */
};

/* To the broker. The first have no signal: they say that the broker has all its processors again,
 * that the command's rules are compiled (unless the run is unconfined), and that it may start. */
struct order {
    int signal;
    bool from_terminal; /* so the command has had it already, if it shares the launcher's group */
};

static inline bool signal_stops(int number)
{
    return number == SIGSTOP || number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* To the launcher. The outcome is sent only with the last. */
struct news {
    enum {
        NEWS_STARTED,
        NEWS_EXECUTED,
        NEWS_STOPPED,
        NEWS_ENDED
    } kind;
    int signal;
    struct run_outcome outcome;
};

/* broker.c: the broker's process. */
_Noreturn void broker_main(struct plan *plan, int control);

/* updates.c: follows the launch's updates, if it has any. False with errno. */
struct event_base;
struct gate;
bool updates_watch(struct event_base *base, const struct plan *plan, struct gate *gate);

/* sweep.c: for a subreaper. The first returns how many processes it signalled. */
unsigned sweep_terminate(void);
/* Kills and reaps until none of the run's processes is left. A process that had children
 * before the run tells the run's by their seccomp filter. */
void sweep_kill(bool only_confined);
bool sweep_finds_children(void);

#endif
