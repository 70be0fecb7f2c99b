/* Running a command, and telling the user how it went. */
#include "broker/cli/assemble.h"

#include <signal.h>

#include "broker/cli/cli.h"
#include "common/scope.h"

/* A shell stops a script on Ctrl-C only if the command died of it. */
static void die_of_interrupt(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    (void)signal(SIGINT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    (void)raise(SIGINT);
}

static int report(const struct run_outcome *outcome, bool quiet)
{
    if (outcome->shortfall)
        cli_refuse("%s; %s", outcome->shortfall->detail, outcome->shortfall->remedy);
    else if (outcome->failure.message[0])
        cli_refuse("%s", outcome->failure.message);
    if (!quiet)
        (void)fputs(outcome->summary, stderr);
    if (outcome->interrupted)
        die_of_interrupt();
    return outcome->status;
}

int assemble_launch(const struct run_options *options, bool quiet)
{
    if (options->unconfined)
        cli_refuse("running UNCONFINED: %s", options->unconfined);
    AUTO_FREE struct run_outcome *outcome = memory_new(sizeof *outcome);
    run_launch(options, outcome);
    return report(outcome, quiet);
}
