/* The broker's main thread, from setting up to its last word. Requests are served by other threads
 * (caller/). Every signal stays blocked. */
#include "broker/run/broker.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "broker/run/limits/limits.h"
#include "broker/run/linux/journalled.h"
#include "broker/run/terminal/console.h"
#include "broker/trace/tracer.h"
#include "common/scope.h"

enum {
    FIRST_TABLE_SIZE = 1024
};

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
    if (!plan->launch->trace)
        return true;
    broker->tracer = tracer_new(&(struct tracer_setup){
        .options = plan->launch->trace,
        .run = {record_id(plan->record), plan->launch->command, places->home, places->workspace,
                places->temporary, places->cache, places->preload, plan->policy},
        .gate = &broker->services.gate,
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
    /* A thread that began while the launcher was moving this one would keep off its processor. */
    struct order moved;
    (void)!recv(broker->control, &moved, sizeof moved, 0);
    /* The thread that watches the limits competes with the whole run. It inherits this, which only
     * root may ask for, and only until the next step. */
    bool is_limited = limits_are_set(broker->plan->options);
    int niceness = is_limited ? getpriority(PRIO_PROCESS, 0) : 0;
    if (is_limited)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
    errno = broker->plan->options->unconfined ? 0 : backstop_limit_broker();
    if (errno || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0 || !loop_init(broker) ||
        !services_init(&broker->services, broker->plan, broker->base) || !set_up_trace(broker) ||
        !updates_watch(broker->base, broker->plan, &broker->services.gate) ||
        (is_limited && (!loop_watch_limits(broker) || setpriority(PRIO_PROCESS, 0, niceness) != 0)))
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
    if (broker->limits && !broker->record.timed_out)
        broker->record.limit = limits_exceeded(broker->limits);
    outcome->signal = !broker->command_ended || broker->record.limit ? SIGKILL
                      : WIFSIGNALED(status)                          ? WTERMSIG(status)
                                                                     : 0;
    outcome->status = outcome->signal ? STATUS_SIGNALLED + outcome->signal : WEXITSTATUS(status);
    int error = start_exec_error(&broker->command);
    if (error)
        run_explain_exec_error(outcome, broker->plan->launch->command[0], error);
    if (broker->record.timed_out)
        outcome->status = STATUS_TIMED_OUT;

    services_finish(&broker->services);
    finish_trace(broker, outcome);
    plan_settle(broker->plan, outcome, &broker->record);
    gate_finish(&broker->services.gate, &broker->record, outcome->summary, sizeof outcome->summary);
    journalled_end(broker->plan, broker->services.files.journal, outcome);
}

static void see_through(struct broker *broker)
{
    /* The command stays in the shell's job. The broker leaves it, so as not to stop or die with it.
     */
    setpgid(0, 0);
    console_seat(broker->plan->console, broker->command.pid);
    struct observer tracing = tracer_observer(broker->tracer, broker->plan->launch->observers);
    services_begin(&broker->services, broker->plan, &tracing);
    broker->news.outcome.started = true;
    loop_tell(broker, NEWS_STARTED, 0);
    start_release(&broker->command);
    inheritance_release(&broker->plan->inheritance);
    if (broker->plan->backstop)
        backstop_release_rules(broker->plan->backstop);

    loop_run(broker);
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

static bool bind_to_limits(struct broker *broker)
{
    return !broker->limits || limits_bind(broker->limits, broker->command.pid) ||
           failure_set(&broker->news.outcome.failure, "cannot apply the limits: %s",
                       strerror(errno));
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

    bool ready = set_up(broker) && start(broker) && bind_to_limits(broker);
    struct order leave;
    if (ready && plan->launch->command && recv(control, &leave, sizeof leave, 0) == sizeof leave) {
        see_through(broker);
    } else if (broker->command.pid > 0) {
        kill(broker->command.pid, SIGKILL);
        waitpid(broker->command.pid, NULL, 0);
        outcome->status = ready && !plan->launch->command ? 0 : outcome->status;
    }
    if (poll(&(struct pollfd){.fd = control}, 1, 0) > 0) /* the launcher is gone */
        plan_clean_up(plan, outcome->started);
    loop_tell(broker, NEWS_ENDED, 0);
    loop_wake_launcher(broker);
    _exit(0);
}
