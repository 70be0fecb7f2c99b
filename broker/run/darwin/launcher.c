#include "broker/run/darwin/parts.h"

#include <sys/wait.h>

#include "broker/backstop/darwin/sandbox.h"
#include "broker/backstop/seatbelt/seatbelt.h"
#include "common/darwin/abi.h"
#include "common/scope.h"

bool run_is_nested(void)
{
    return getenv(CHANNEL_VARIABLE) && sandbox_confines_self();
}

/* A rule that cannot be enforced is found before anything is made. */
static bool check(struct launch *launch, const struct run_options *given)
{
    struct failure *failure = &launch->outcome->failure;
    if (!seatbelt_options_from(given, &launch->options, failure) ||
        !plan_check(&launch->plan, launch->outcome))
        return false;
    launch->plan.reads = READS_IN_ADVANCE;
    launch->badge = seatbelt_badge(launch->plan.places.temporary);
    launch->profile = seatbelt_profile_of(&launch->plan, 0, failure);
    return launch->profile;
}

static bool prepare(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    struct failure *failure = &launch->outcome->failure;
    uint16_t proxy_port = 0;
    /* A core file would hold the variables that the command is not given. */
    getrlimit(RLIMIT_CORE, &plan->core_limit);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, plan->core_limit.rlim_max});
    if (!supervise_prepare(launch))
        return failure_set(failure, "cannot watch for signals: %s", strerror(errno));
    if (!plan_prepare(plan, failure))
        return false;
    if (!plan->options->command)
        return true;
    if (!warden_start(launch))
        return failure_set(failure, "cannot start the warden: %s", strerror(errno));
    if (!services_open(launch, &proxy_port))
        return false;
    scope_replace(&launch->profile, seatbelt_profile_of(plan, proxy_port, failure));
    return launch->profile;
}

static void end_command(struct launch *launch)
{
    if (launch->command > 0 && kill(launch->command, SIGKILL) == 0)
        waitpid(launch->command, &launch->wait_status, 0);
    launch->command = 0;
}

static void set_status(struct launch *launch, int exec_error)
{
    struct run_outcome *outcome = launch->outcome;
    int status = launch->wait_status;
    if (outcome->failure.message[0])
        return;
    outcome->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    outcome->status = outcome->signal ? STATUS_SIGNALLED + outcome->signal : WEXITSTATUS(status);
    outcome->interrupted = launch->had_interrupt && outcome->signal == SIGINT;
    if (exec_error)
        run_explain_exec_error(outcome, launch->plan.options->command[0], exec_error);
    if (launch->record.timed_out)
        outcome->status = STATUS_TIMED_OUT;
}

static void summarise(struct launch *launch)
{
    struct run_outcome *outcome = launch->outcome;
    const struct run_clerk *clerk = launch->plan.options->hooks.clerk;
    launch->judge.recording = false;
    launch->record.status = outcome->status;
    launch->record.signal = outcome->signal;
    AUTO_FREE char *summary = record_finish(launch->plan.record, &launch->record);
    AUTO_FREE char *notes = clerk ? clerk->finish(launch->judge.clerk, outcome->status) : NULL;
    (void)snprintf(outcome->summary, sizeof outcome->summary, "%s%s", summary ? summary : "",
                   notes ? notes : "");
}

static void see_through(struct launch *launch)
{
    const struct run_hooks *hooks = &launch->plan.options->hooks;
    inheritance_release(&launch->plan.inheritance);
    if ((hooks->prepared && !hooks->prepared(hooks->context, record_id(launch->plan.record),
                                             &launch->outcome->failure)) ||
        !services_start(launch))
        return;
    launch->outcome->started = true;
    int exec_error = start_release(launch);
    if (!exec_error && hooks->started)
        hooks->started(hooks->context);
    supervise(launch);
    end_command(launch);
    warden_kill_all(launch->badge);
    set_status(launch, exec_error);
    summarise(launch);
}

static void launch_free(struct launch *launch)
{
    scope_close(&launch->reports);
    scope_close(&launch->channel.listener);
    front_free(launch->front);
    plan_free(&launch->plan);
    seatbelt_options_clear(&launch->options);
    free(launch->badge);
    free(launch->profile);
    free(launch);
}

void run_launch(const struct run_options *options, struct run_outcome *outcome)
{
    struct launch *launch = memory_new(sizeof *launch);
    launch->plan = (struct plan)PLAN_INIT(&launch->options.run);
    launch->outcome = outcome;
    launch->lifeline = launch->reports = launch->channel.listener = -1;
    memset(outcome, 0, offsetof(struct run_outcome, summary) + 1);
    outcome->status = STATUS_REFUSED;

    if (check(launch, options)) {
        bool proven = prepare(launch) && start_command(launch);
        if (proven && options->command)
            see_through(launch);
        else if (proven)
            outcome->status = 0;
        end_command(launch);
        plan_clean_up(&launch->plan, outcome->started);
        warden_dismiss(launch);
    }
    /* Once there is an event loop, its threads may use all this until the process ends. */
    if (!launch->base)
        launch_free(launch);
}
