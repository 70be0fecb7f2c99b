/* The launcher: starts the broker, waits for its last word, and cleans up. */
#include "broker/run/launcher.h"

#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/run/keys.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    /* After a timeout, how long the broker has to end the run before it is ended itself. */
    PATIENCE_MS = (GRACE_SECONDS + 3) * 1000,
    NAP_MAX_MS = 60000,
};

static void pass_deadline(struct launcher *launcher)
{
    kill(launcher->broker, SIGKILL);
    launcher->timed_out = true;
    launcher->deadline = 0;
}

static int time_left(const struct launcher *launcher)
{
    uint64_t now = clock_ms();
    if (!launcher->deadline)
        return -1;
    uint64_t left = launcher->deadline > now ? launcher->deadline - now : 0;
    return left > NAP_MAX_MS ? NAP_MAX_MS : (int)left;
}

static void note_execution(struct launcher *launcher)
{
    if (!launcher->executed)
        OBSERVERS_TELL(launcher->observers, started);
    launcher->executed = true;
}

/* False if the broker died without a last word. */
static bool supervise(struct launcher *launcher, struct news *news)
{
    for (;;) {
        struct pollfd watched[] = {{launcher->signals, POLLIN, 0}, {launcher->control, POLLIN, 0}};
        poll(watched, COUNT_OF(watched), time_left(launcher));
        if (time_left(launcher) == 0)
            pass_deadline(launcher);
        if (watched[0].revents) {
            job_control_forward(launcher);
            continue;
        }
        ssize_t size = watched[1].revents ? recv(launcher->control, news, sizeof *news, 0) : -1;
        if (size == 0 || (size > 0 && news->kind == NEWS_ENDED))
            return size > 0;
        if (size > 0 && news->kind == NEWS_STOPPED)
            job_control_follow_stop(launcher, news->signal);
        if (size > 0 && news->kind == NEWS_EXECUTED)
            note_execution(launcher);
        launcher->started |= size > 0;
    }
}

/* Returns its wait status. */
static int reap_broker(struct launcher *launcher)
{
    int status = 0;
    if (launcher->broker > 0 && waitpid(launcher->broker, &status, 0) > 0)
        sweep_kill(launcher->had_children);
    launcher->broker = 0;
    return status;
}

static void conclude_without_broker(const struct launcher *launcher, struct plan *plan, int status,
                                    struct run_outcome *outcome)
{
    outcome->started = launcher->started;
    outcome->status = launcher->timed_out ? STATUS_TIMED_OUT : STATUS_REFUSED;
    failure_set(&outcome->failure, "the broker died (%s), so the run was ended",
                WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    if (outcome->started)
        free(record_finish(plan->record, &(struct record_ending){.status = outcome->status}));
}

static void say_ready(const struct launcher *launcher)
{
    send(launcher->control, &(struct order){0}, sizeof(struct order), MSG_NOSIGNAL);
}

/* Done here while the broker sets itself up and the canary flies. If either step fails, the broker
 * finds the socket shut, and the command never starts. */
static bool do_own_share(const struct launcher *launcher, const struct plan *plan,
                         struct failure *failure)
{
    bool done = (console_start(launcher->console, plan_mask_filter(plan)) ||
                 failure_set(failure, "cannot pass on the run's output: %s", strerror(errno))) &&
                (!plan->backstop || backstop_compile_for_command(plan->backstop, failure));
    if (done && plan->backstop)
        say_ready(launcher);
    done = done && (!plan->record || plan_tell_prepared(plan, failure));
    if (done && plan->record)
        say_ready(launcher);
    if (!done)
        shutdown(launcher->control, SHUT_WR);
    return done;
}

/* The last output waits for its reader as the command would have: until the timeout, or a signal.
 */
static bool await_output(struct launcher *launcher, bool timed_out)
{
    struct pollfd watched[] = {{console_drain(launcher->console), POLLIN, 0},
                               {launcher->signals, POLLIN, 0}};
    for (bool hurried = false; watched[0].fd >= 0;) {
        if (!hurried && (timed_out || launcher->asked_to_end)) {
            hurried = true;
            launcher->deadline = clock_ms() + GRACE_SECONDS * UINT64_C(1000);
        }
        poll(watched, COUNT_OF(watched), time_left(launcher));
        if (watched[0].revents || time_left(launcher) == 0)
            return watched[0].revents;
        if (watched[1].revents)
            job_control_forward(launcher);
    }
    return true;
}

static void finish_output(struct launcher *launcher, struct run_outcome *outcome)
{
    if (!launcher->console)
        return;
    /* A detached run's output has no reader before this. */
    if (outcome->started && !outcome->failure.message[0])
        note_execution(launcher);
    launcher->asked_to_end &= outcome->status != 0;
    bool whole = await_output(launcher, outcome->status == STATUS_TIMED_OUT);
    int error = console_finish(launcher->console, !whole);
    if ((error || !whole) && !outcome->status) {
        outcome->status = STATUS_REFUSED;
        failure_set(&outcome->failure, "some of the command's output was lost: %s",
                    error ? strerror(error) : "nobody read it");
    }
    /* What the user's terminal would have done to a script that started postern. */
    if (outcome->signal == SIGINT && console_saw_interrupt(launcher->console)) {
        outcome->interrupted = true;
        kill(0, SIGINT);
    }
}

static void see_through(struct launcher *launcher, struct plan *plan, struct run_outcome *outcome)
{
    AUTO_FREE struct news *news = memory_uncleared(sizeof *news);
    bool ready = do_own_share(launcher, plan, &outcome->failure);
    bool ended = supervise(launcher, news);
    if (ended && ready)
        memcpy(outcome, &news->outcome,
               offsetof(struct run_outcome, summary) + strlen(news->outcome.summary) + 1);
    outcome->interrupted = launcher->had_interrupt && outcome->signal == SIGINT;
    if (!ended)
        conclude_without_broker(launcher, plan, reap_broker(launcher), outcome);
    if (plan->shelf && outcome->started)
        (void)snprintf(outcome->journal, sizeof outcome->journal, "%s", record_id(plan->record));
    plan_clean_up(plan, outcome->started);
    finish_output(launcher, outcome);
    plan_report_keys(plan, outcome);
}

/* The scheduler tends to queue a new child behind its parent, and both have work to do at once. */
static void nudge_to_another_processor(pid_t pid, const cpu_set_t *allowed)
{
    cpu_set_t others = *allowed;
    CPU_CLR((size_t)sched_getcpu(), &others);
    if (CPU_COUNT(&others) && sched_setaffinity(pid, sizeof others, &others) == 0)
        sched_setaffinity(pid, sizeof *allowed, allowed);
}

static bool start_broker(struct launcher *launcher, struct plan *plan, struct failure *failure)
{
    int ends[2];
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return failure_set(failure, "cannot start the broker: %s", strerror(errno));
    launcher->control = ends[0];
    AUTO_FD int theirs = ends[1];
    if (plan->record)
        record_flush(plan->record);
    /* A core file of either half would hold the variables that the command is not given. */
    getrlimit(RLIMIT_CORE, &plan->core_limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, plan->core_limit.rlim_max});
    sched_getaffinity(0, sizeof plan->processors, &plan->processors);
    launcher->had_children = sweep_finds_children();
    launcher->broker = fork();
    if (launcher->broker == 0) {
        close(launcher->control);
        close(launcher->signals);
        if (!console_adopt(plan->console))
            _exit(STATUS_REFUSED);
        broker_main(plan, theirs);
    }
    if (launcher->broker < 0)
        return failure_set(failure, "cannot start the broker: %s", strerror(errno));
    nudge_to_another_processor(launcher->broker, &plan->processors);
    say_ready(launcher);
    return true;
}

static void start(struct launcher *launcher, const struct launch *launch,
                  struct run_outcome *outcome)
{
    const struct options *options = launch->options;
    __attribute__((cleanup(plan_free))) struct plan plan = PLAN_INIT(launch, options);
    if (!plan_check(&plan, outcome))
        return;
    if (!job_control_begin(launcher, &plan, &outcome->failure) ||
        !plan_prepare(&plan, &outcome->failure) ||
        !start_broker(launcher, &plan, &outcome->failure)) {
        plan_clean_up(&plan, false);
        return;
    }
    if (launch->command)
        inheritance_release(&plan.inheritance);
    launcher->deadline = options->timeout_ms ? clock_ms() + options->timeout_ms + PATIENCE_MS : 0;
    launcher->console = plan.console;
    see_through(launcher, &plan, outcome);
}

void run_launch(const struct launch *launch, struct run_outcome *outcome)
{
    struct launcher launcher = {.control = -1, .signals = -1, .observers = launch->observers};
    memory_expect_launch();
    memset(outcome, 0, offsetof(struct run_outcome, summary) + 1);
    outcome->status = STATUS_REFUSED;
    start(&launcher, launch, outcome);
    reap_broker(&launcher);
    scope_close(&launcher.control);
    scope_close(&launcher.signals);
}
