/* The launcher's event loop, on kqueue. It stands where the command would have: in the shell's job,
 * with its signals and its stops. */
#include "broker/run/darwin/parts.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <sys/wait.h>

#include "broker/run/control.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    FLUSH_MS = 500,
    LOOK_MS = 20, /* at what was left running, which is no child of this process */
};

static const int forwarded[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,  SIGUSR2, SIGALRM,
                                SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH, SIGINFO};

static void after(struct launch *launch, uint64_t ms, event_callback_fn callback)
{
    struct timeval span = clock_interval(ms);
    if (event_base_once(launch->base, -1, EV_TIMEOUT, callback, launch, &span) != 0)
        abort();
}

/* -1 if there is no controlling terminal. */
static pid_t foreground_group(void)
{
    AUTO_FD int terminal = open("/dev/tty", O_RDONLY | O_NOCTTY | O_CLOEXEC);
    return terminal < 0 ? -1 : tcgetpgrp(terminal);
}

/* The kernel does not say that the terminal sent a signal. One that it can send is taken to be from
 * there while this job is in the foreground, and the command has then had it too. */
static void on_signal(evutil_socket_t number, short what, void *argument)
{
    (void)what;
    struct launch *launch = argument;
    bool typed = (number == SIGINT || number == SIGQUIT || number == SIGTSTP || number == SIGINFO ||
                  number == SIGWINCH) &&
                 foreground_group() == getpgrp();
    launch->had_interrupt |= typed && number == SIGINT;
    launch->asked_to_stop |= signal_stops(number);
    if (launch->command > 0 && !(typed && getpgid(launch->command) == getpgrp()))
        kill(launch->command, number);
}

static void on_grace_over(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    event_base_loopbreak(((struct launch *)argument)->base);
}

static unsigned begin_ending(struct launch *launch)
{
    if (launch->ending)
        return 0;
    launch->ending = true;
    after(launch, GRACE_SECONDS * UINT64_C(1000), on_grace_over);
    return warden_signal_all(launch->badge, SIGTERM);
}

static void on_look(evutil_socket_t fd, short what, void *argument)
{
    struct launch *launch = argument;
    if (warden_signal_all(launch->badge, 0))
        after(launch, LOOK_MS, on_look);
    else
        on_grace_over(fd, what, launch);
}

/* With no terminal and no signal to stop, nobody is there to continue the launcher. */
static void stop_as_command_did(struct launch *launch)
{
    if (launch->asked_to_stop || foreground_group() > 0)
        kill(getpid(), SIGSTOP);
    launch->asked_to_stop = false;
}

static void on_children(evutil_socket_t number, short what, void *argument)
{
    (void)number;
    (void)what;
    struct launch *launch = argument;
    int status;
    if (launch->warden > 0 && waitpid(launch->warden, NULL, WNOHANG) > 0) {
        launch->warden = 0;
        failure_set(&launch->outcome->failure, "the run's warden died, so the run was ended");
        event_base_loopbreak(launch->base);
    }
    if (launch->command <= 0 || waitpid(launch->command, &status, WNOHANG | WUNTRACED) <= 0)
        return;
    if (WIFSTOPPED(status)) {
        stop_as_command_did(launch);
        return;
    }
    launch->command = 0;
    launch->wait_status = status;
    launch->record.leftovers += begin_ending(launch);
    after(launch, 0, on_look);
}

static void on_timeout(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct launch *launch = argument;
    launch->record.timed_out = launch->command > 0;
    begin_ending(launch);
}

static void on_flush(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct launch *launch = argument;
    record_flush(launch->plan.record);
    if (launch->judge.clerk)
        launch->plan.options->hooks.clerk->flush(launch->judge.clerk);
    after(launch, FLUSH_MS, on_flush);
}

static bool watch_signal(struct launch *launch, int number, event_callback_fn callback)
{
    struct event *event = evsignal_new(launch->base, number, callback, launch);
    return event && event_add(event, NULL) == 0;
}

bool supervise_prepare(struct launch *launch)
{
    for (int number = 1; number < NSIG; number++)
        sigaction(number, NULL, &launch->dispositions[number]);
    if (!launch->plan.options->command)
        return true;
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    bool ready = evthread_use_pthreads() == 0 && (launch->base = event_base_new()) &&
                 watch_signal(launch, SIGCHLD, on_children);
    for (size_t i = 0; ready && i < COUNT_OF(forwarded); i++)
        ready = watch_signal(launch, forwarded[i], on_signal);
    return ready;
}

void supervise(struct launch *launch)
{
    if (launch->plan.options->timeout_ms)
        after(launch, launch->plan.options->timeout_ms, on_timeout);
    after(launch, FLUSH_MS, on_flush);
    event_base_dispatch(launch->base);
}
