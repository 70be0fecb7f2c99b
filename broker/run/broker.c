/* The broker's main thread: an event loop that reaps the tree, takes the launcher's orders, and
 * ends the run. Requests are served by other threads (caller/). Every signal stays blocked. */
#include "broker/run/control.h"

#include <event2/event.h>
#include <event2/thread.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/keys/output.h"
#include "broker/run/start.h"
#include "broker/trace/tracer.h"
#include "common/clock.h"
#include "common/scope.h"

enum {
    FIRST_TABLE_SIZE = 1024
};

struct broker {
    struct plan *plan;
    int control;
    pid_t launcher;
    bool launcher_may_be_stopped;
    struct event_base *base;
    struct services services;
    struct tracer *tracer; /* or NULL */
    struct command command;

    bool command_ended;
    int wait_status;
    bool ending; /* TERM has been sent */
    struct record_ending record;
    struct news news; /* last, for its size */
};

static void tell(struct broker *broker, int kind, int signal)
{
    struct news *news = &broker->news;
    news->kind = kind;
    news->signal = signal;
    size_t size = kind == NEWS_ENDED
                      ? offsetof(struct news, outcome.summary) + strlen(news->outcome.summary) + 1
                      : offsetof(struct news, outcome);
    send(broker->control, news, size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void on_grace_over(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    event_base_loopbreak(argument);
}

/* The broker goes on serving while the rest clean up after themselves. */
static unsigned begin_ending(struct broker *broker)
{
    if (broker->ending)
        return 0;
    broker->ending = true;
    event_base_once(broker->base, -1, EV_TIMEOUT, on_grace_over, broker->base,
                    &(struct timeval){.tv_sec = GRACE_SECONDS});
    return sweep_terminate();
}

static void note_child(struct broker *broker, pid_t pid, int status)
{
    tracer_note_reaped(broker->tracer, pid, status);
    if (pid != broker->command.pid || broker->command_ended)
        return;
    if (WIFSTOPPED(status)) {
        broker->launcher_may_be_stopped = true;
        tell(broker, NEWS_STOPPED, WSTOPSIG(status));
        return;
    }
    broker->command_ended = true;
    broker->wait_status = status;
}

static void on_children(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct broker *broker = argument;
    struct signalfd_siginfo info;
    while (read(fd, &info, sizeof info) > 0)
        continue;
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED | __WALL)) > 0;)
        note_child(broker, pid, status);

    if (!sweep_finds_children())
        event_base_loopbreak(broker->base);
    else if (broker->command_ended)
        broker->record.leftovers += begin_ending(broker);
}

static void obey(const struct broker *broker, const struct order *order)
{
    /* On a terminal of its own, it gets nothing that is sent to the shell's job. */
    bool as_job = output_has_session(broker->plan->output) &&
                  (order->from_terminal || order->signal == SIGCONT || signal_stops(order->signal));
    if (!broker->command_ended &&
        (!order->from_terminal || getpgid(broker->command.pid) != getpgid(broker->launcher)))
        kill(as_job ? -broker->command.pid : broker->command.pid, order->signal);
}

/* The launcher stops when the command does, and must not sleep through the end. */
static void wake_launcher(const struct broker *broker)
{
    if (broker->launcher_may_be_stopped && getppid() == broker->launcher)
        kill(broker->launcher, SIGCONT);
}

static void on_timeout(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct broker *broker = argument;
    broker->record.timed_out = !broker->command_ended;
    begin_ending(broker);
    wake_launcher(broker);
}

static bool watch_clock(struct broker *broker)
{
    uint64_t limit = broker->plan->options->timeout_ms;
    struct timeval span = clock_interval(limit);
    return !limit || event_base_once(broker->base, -1, EV_TIMEOUT, on_timeout, broker, &span) == 0;
}

static void on_order(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct broker *broker = argument;
    struct order order;
    if (recv(fd, &order, sizeof order, 0) == sizeof order)
        obey(broker, &order);
    else
        event_base_loopbreak(broker->base);
}

static void on_exec(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    struct broker *broker = argument;
    if (!start_exec_error(&broker->command))
        tell(broker, NEWS_EXECUTED, 0);
}

static void on_flush(evutil_socket_t fd, short what, void *argument)
{
    (void)fd;
    (void)what;
    const struct broker *broker = argument;
    record_flush(broker->plan->record);
    if (broker->services.judge.clerk)
        broker->plan->options->hooks.clerk->flush(broker->services.judge.clerk);
}

static bool watch(struct broker *broker, int fd, event_callback_fn callback, void *argument)
{
    static const struct timeval period = {.tv_usec = 500000};
    struct event *event =
        event_new(broker->base, fd, EV_PERSIST | (fd < 0 ? 0 : EV_READ), callback, argument);
    return event && event_add(event, fd < 0 ? &period : NULL) == 0;
}

static bool watch_children(struct broker *broker)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd >= 0 && watch(broker, fd, on_children, broker);
}

/* The broker holds descriptors for every process of the run. */
static void raise_descriptor_limit(struct plan *plan)
{
    getrlimit(RLIMIT_NOFILE, &plan->descriptor_limit);
    rlim_t most = plan->descriptor_limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    /* Growing the table takes milliseconds once there are threads. */
    AUTO_FD int high = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, FIRST_TABLE_SIZE - 1);
}

static bool set_up_trace(struct broker *broker)
{
    const struct plan *plan = broker->plan;
    const struct places *places = &plan->places;
    if (!plan->options->trace)
        return true;
    broker->tracer = tracer_new(&(struct tracer_setup){
        .options = plan->options->trace,
        .run = {record_id(plan->record), plan->options->command, places->home, places->workspace,
                places->temporary, places->cache, places->preload, plan->policy},
        .logs_reads = plan->options->forward_reads || plan->options->strict,
        .judge = &broker->services.judge,
        .base = broker->base,
        .route = services_route,
        .route_context = &broker->services,
    });
    return broker->tracer;
}

static bool set_up(struct broker *broker)
{
    raise_descriptor_limit(broker->plan);
    memory_share_one_arena();
    errno = broker->plan->options->unconfined ? 0 : backstop_limit_broker();
    if (errno || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || evthread_use_pthreads() != 0 ||
        !(broker->base = event_base_new()) || !watch_children(broker) || !watch_clock(broker) ||
        !watch(broker, broker->control, on_order, broker) || !watch(broker, -1, on_flush, broker) ||
        !services_init(&broker->services, broker->plan, broker->base) || !set_up_trace(broker) ||
        !updates_watch(broker->base, broker->plan, &broker->services.judge))
        return failure_set(&broker->news.outcome.failure, "cannot start the broker: %s",
                           strerror(errno));
    return true;
}

/* Whether the launcher is gone, or has been asked to end. */
static bool is_hurried(void *argument)
{
    const struct broker *broker = argument;
    struct order order;
    ssize_t size;
    while ((size = recv(broker->control, &order, sizeof order, MSG_DONTWAIT)) == sizeof order)
        if (order.signal == SIGINT || order.signal == SIGTERM || order.signal == SIGHUP)
            return true;
    return size == 0;
}

static void finish_trace(struct broker *broker, struct run_outcome *outcome)
{
    struct trace_ending ending = {0, outcome->status, outcome->signal, broker->record.timed_out};
    if (!tracer_finish(broker->tracer, ending, is_hurried, broker, &outcome->failure) &&
        !outcome->status)
        outcome->status = STATUS_REFUSED;
}

static void conclude(struct broker *broker)
{
    struct run_outcome *outcome = &broker->news.outcome;
    int status = broker->wait_status;
    outcome->signal = !broker->command_ended ? SIGKILL : WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->status = outcome->signal ? STATUS_SIGNALLED + outcome->signal : WEXITSTATUS(status);
    int error = start_exec_error(&broker->command);
    if (error)
        run_explain_exec_error(outcome, broker->plan->options->command[0], error);
    if (broker->record.timed_out)
        outcome->status = STATUS_TIMED_OUT;

    services_finish(&broker->services);
    finish_trace(broker, outcome);
    broker->record.status = outcome->status;
    broker->record.signal = outcome->signal;
    AUTO_FREE char *summary = record_finish(broker->plan->record, &broker->record);
    const struct run_clerk *clerk = broker->plan->options->hooks.clerk;
    AUTO_FREE char *notes =
        clerk ? clerk->finish(broker->services.judge.clerk, outcome->status) : NULL;
    (void)snprintf(outcome->summary, sizeof outcome->summary, "%s%s", summary ? summary : "",
                   notes ? notes : "");
}

static void see_through(struct broker *broker)
{
    /* The command stays in the shell's job. The broker leaves it, so as not to stop or die with it.
     */
    setpgid(0, 0);
    output_seat(broker->plan->output, broker->command.pid);
    tracer_begin(broker->tracer);
    services_begin(&broker->services, broker->plan);
    broker->news.outcome.started = true;
    tell(broker, NEWS_STARTED, 0);
    start_release(&broker->command);
    inheritance_release(&broker->plan->inheritance);
    if (broker->plan->backstop)
        backstop_release_rules(broker->plan->backstop);

    if (broker->plan->options->hooks.started)
        event_base_once(broker->base, broker->command.reports, EV_READ, on_exec, broker, NULL);
    event_base_dispatch(broker->base);
    if (!broker->command_ended)
        kill(broker->command.pid, SIGKILL);
    sweep_kill(false);
    conclude(broker);
}

static void catch_up(void *record)
{
    record_catch_up(record);
}

static struct doors *open_doors(struct broker *broker)
{
    const struct plan *plan = broker->plan;
    return doors_new(&(struct doors_setup){
        .base = broker->base,
        .route = broker->tracer ? tracer_route : services_route,
        .route_context = broker->tracer ? (void *)broker->tracer : &broker->services,
        .chore = plan->record ? catch_up : NULL,
        .chore_context = plan->record,
        .reads_arguments = broker->tracer || policy_has_command_rules(plan->policy),
    });
}

static bool start(struct broker *broker)
{
    struct run_outcome *outcome = &broker->news.outcome;
    if (broker->plan->options->unconfined)
        return start_unconfined(broker->plan, &broker->command, &outcome->failure);
    struct doors *doors = open_doors(broker);
    return start_confined(broker->plan, broker->control, &broker->services, doors, &broker->command,
                          outcome);
}

_Noreturn void broker_main(struct plan *plan, int control)
{
    struct broker *broker = memory_uncleared(sizeof *broker);
    memset(broker, 0, offsetof(struct broker, news.outcome.summary) + 1);
    struct run_outcome *outcome = &broker->news.outcome;
    broker->plan = plan;
    broker->control = control;
    broker->launcher = getppid();
    outcome->status = STATUS_REFUSED;

    bool ready = set_up(broker) && start(broker);
    struct order leave;
    if (ready && plan->options->command && recv(control, &leave, sizeof leave, 0) == sizeof leave) {
        see_through(broker);
    } else if (broker->command.pid > 0) {
        kill(broker->command.pid, SIGKILL);
        waitpid(broker->command.pid, NULL, 0);
        outcome->status = ready && !plan->options->command ? 0 : outcome->status;
    }
    if (poll(&(struct pollfd){.fd = control}, 1, 0) > 0) /* the launcher is gone */
        plan_clean_up(plan, outcome->started);
    tell(broker, NEWS_ENDED, 0);
    wake_launcher(broker);
    _exit(0);
}
