/* Ending the run's processes. */
#include "broker/run/control.h"

#include <sys/wait.h>
#include <time.h>

#include "broker/caller/process.h"

enum {
    KILL_ROUNDS_MAX = 2000 /* a process stuck in the kernel dies when it comes out */
};

static bool send_signal(pid_t pid, const struct process_kin *kin, void *context)
{
    (void)kin;
    int number = *(int *)context;
    bool sent = kill(pid, number) == 0;
    if (number == SIGTERM)
        kill(pid, SIGCONT);
    return sent;
}

unsigned sweep_terminate(void)
{
    return process_visit_confined(send_signal, &(int){SIGTERM});
}

bool sweep_finds_children(void)
{
    siginfo_t child;
    return waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* A process that forks and exits can slip past one look, but it leaves a child to be reaped. */
void sweep_kill(void)
{
    for (int round = 0; round < KILL_ROUNDS_MAX && sweep_finds_children(); round++) {
        unsigned found = process_visit_confined(send_signal, &(int){SIGKILL});
        while (waitpid(-1, NULL, WNOHANG | __WALL) > 0)
            found++;
        if (!found)
            return;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
}
