/* Running a command, and telling the user how it went. */
#include "broker/cli/launch.h"

#include <signal.h>
#include <termios.h>

#include "broker/cli/cli.h"
#include "broker/requests/claim.h"
#include "broker/requests/clerk.h"
#include "common/scope.h"

struct launch {
    const struct run_options *options;
    struct job_writer *writer;
    void (*started)(void *context);
    void *context;
    int *claim; /* on the request that the run is a handoff of */
};

/* Like its log, a record that cannot be written does not stop a run that somebody is watching. */
static bool on_prepared(void *context, const char *id, struct failure *failure)
{
    const struct launch *launch = context;
    const struct run_hooks *hooks = &launch->options->hooks;
    const struct rule *handoff = options_find(launch->options, RULE_HANDOFF);
    if (handoff && !claim_take(handoff->value, launch->claim, failure))
        return false;
    struct failure cause;
    if (!job_writer_begin(launch->writer, id, launch->options, &cause) && launch->writer->detached)
        return failure_set(failure, "%s", cause.message);
    return !hooks->prepared || hooks->prepared(hooks->context, id, failure);
}

static void on_masking(void *context, const struct mask *mask)
{
    ((const struct launch *)context)->writer->mask = mask;
}

static void on_started(void *context)
{
    const struct launch *launch = context;
    const struct run_hooks *hooks = &launch->options->hooks;
    if (launch->started)
        launch->started(launch->context);
    if (hooks->started)
        hooks->started(hooks->context);
}

static bool on_update(void *context, const char *line, size_t size, struct run_options *update)
{
    const struct run_hooks *hooks = &((const struct launch *)context)->options->hooks;
    return hooks->update(hooks->context, line, size, update);
}

/* A program that has the terminal in raw mode has turned off the return to the margin. */
static void on_say(const char *line)
{
    struct termios modes;
    bool raw = tcgetattr(STDERR_FILENO, &modes) == 0 &&
               (modes.c_oflag & (OPOST | ONLCR)) != (OPOST | ONLCR);
    (void)fprintf(stderr, raw ? "\r\npostern: %s\r\n" : "postern: %s\n", line);
}

void launch_recorded(const struct run_options *options, struct job_writer *writer,
                     void (*started)(void *context), void *context, struct run_outcome *outcome)
{
    AUTO_FD int claim = -1;
    struct launch launch = {options, writer, started, context, &claim};
    struct run_options followed = *options;
    followed.hooks.context = &launch;
    followed.hooks.masking = on_masking;
    followed.hooks.prepared = on_prepared;
    followed.hooks.started = started || options->hooks.started ? on_started : NULL;
    followed.hooks.update = options->hooks.update ? on_update : NULL;
    followed.hooks.say = on_say;
    followed.hooks.clerk = clerk_for(options);
    run_launch(&followed, outcome);
}

void launch_announce(const struct run_options *options)
{
    if (options->unconfined)
        cli_say("running UNCONFINED: %s", options->unconfined);
}

struct failure launch_complaint(const struct run_outcome *outcome)
{
    struct failure complaint = outcome->failure;
    if (outcome->shortfall)
        failure_set(&complaint, "%s; %s", outcome->shortfall->detail, outcome->shortfall->remedy);
    return complaint;
}

void launch_report(const struct run_outcome *outcome, bool quiet)
{
    struct failure complaint = launch_complaint(outcome);
    if (complaint.message[0])
        cli_say("%s", complaint.message);
    if (!quiet)
        (void)fputs(outcome->summary, stderr);
}

void launch_die_of_interrupt(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    (void)signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    (void)raise(SIGINT);
}

void launch_and_report(const struct run_options *options, bool quiet, struct run_outcome *outcome)
{
    AUTO_JOB_WRITER struct job_writer writer = JOB_WRITER_INIT;
    launch_announce(options);
    job_writer_open(&writer, false);
    launch_recorded(options, &writer, NULL, NULL, outcome);
    job_writer_end(&writer, outcome);
    launch_report(outcome, quiet);
}

int launch_attached(const struct run_options *options, bool quiet)
{
    AUTO_FREE struct run_outcome *outcome = memory_uncleared(sizeof *outcome);
    launch_and_report(options, quiet, outcome);
    if (outcome->interrupted)
        launch_die_of_interrupt();
    return outcome->status;
}
