/* Ending the run's processes, whatever becomes of the launcher. */
#include "broker/run/darwin/parts.h"

#include <sys/wait.h>

#include "broker/backstop/darwin/sandbox.h"
#include "common/scope.h"

enum {
    KILL_ROUNDS_MAX = 2000,
    QUIET_ROUNDS = 3, /* a process that forks and exits can slip past one look */
    ROUND_US = 1000,
};

static bool send_signal(pid_t pid, void *context)
{
    int signal = *(const int *)context;
    bool sent = kill(pid, signal) == 0;
    if (signal == SIGTERM)
        kill(pid, SIGCONT);
    return sent;
}

unsigned warden_signal_all(const char *badge, int signal)
{
    return sandbox_visit_members(badge, send_signal, &signal);
}

void warden_kill_all(const char *badge)
{
    for (int round = 0, quiet = 0; round < KILL_ROUNDS_MAX && quiet < QUIET_ROUNDS; round++) {
        quiet = warden_signal_all(badge, SIGKILL) ? 0 : quiet + 1;
        usleep(ROUND_US);
    }
}

/* It leaves the shell's job, so as not to stop or die with it. */
static _Noreturn void be_warden(struct launch *launch, int lifeline)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    setsid();
    inheritance_release(&launch->plan.inheritance);
    for (char nothing; read(lifeline, &nothing, 1) < 0 && errno == EINTR;)
        continue;
    warden_kill_all(launch->badge);
    places_remove_temporary(&launch->plan.places);
    _exit(0);
}

bool warden_start(struct launch *launch)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;
    AUTO_FD int theirs = ends[0];
    launch->lifeline = ends[1];
    launch->warden = fork();
    if (launch->warden == 0) {
        close(launch->lifeline);
        be_warden(launch, theirs);
    }
    return launch->warden > 0;
}

void warden_dismiss(struct launch *launch)
{
    if (launch->warden > 0 && kill(launch->warden, SIGKILL) == 0)
        waitpid(launch->warden, NULL, 0);
    launch->warden = 0;
    scope_close(&launch->lifeline);
}
