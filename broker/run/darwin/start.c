/* Starting the command: its process enters the profile and flies the canary, and only then does the
 * launcher let it exec. */
#include "broker/run/darwin/parts.h"

#include "broker/backstop/darwin/sandbox.h"
#include "common/scope.h"

static _Noreturn void exec_when_released(const struct launch *launch, int link)
{
    char released;
    if (read(link, &released, 1) != 1)
        _exit(STATUS_REFUSED);
    setrlimit(RLIMIT_CORE, &launch->plan.core_limit);
    environ = launch->plan.environment.items;
    char *const *command = launch->plan.options->command;
    execvp(command[0], command);
    int error = errno;
    _exit(write(link, &error, sizeof error) < 0 ? STATUS_REFUSED : STATUS_CANNOT_RUN);
}

static _Noreturn void be_child(const struct launch *launch, const struct canary *canary, int link)
{
    struct canary_report report = {0};
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &launch->dispositions[number], NULL);
    close(launch->reports);
    close(launch->lifeline);
    report.confined = sandbox_enter(launch->profile, &report.failure);
    if (report.confined)
        canary_fly(canary, &report);
    if (write(link, &report, sizeof report) != sizeof report || !report.confined)
        _exit(STATUS_REFUSED);
    exec_when_released(launch, link);
}

static bool fork_child(struct launch *launch, const struct canary *canary)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    AUTO_FD int theirs = ends[1];
    launch->reports = ends[0];
    launch->command = fork();
    if (launch->command == 0)
        be_child(launch, canary, theirs);
    return launch->command > 0;
}

/* Teardown signals whatever wears the badge, so that had better be the run and nothing else. */
static bool badge_tells(const struct launch *launch)
{
    return sandbox_has_member(launch->badge, launch->command) &&
           !sandbox_has_member(launch->badge, getpid());
}

bool start_command(struct launch *launch)
{
    struct failure *failure = &launch->outcome->failure;
    __attribute__((cleanup(canary_clear))) struct canary canary = {.decoy = -1};
    struct canary_report report;
    if (!canary_prepare(&canary, &launch->plan, failure))
        return false;
    if (!fork_child(launch, &canary))
        return failure_set(failure, "cannot start the command: %s", strerror(errno));
    if (recv(launch->reports, &report, sizeof report, MSG_WAITALL) != sizeof report)
        return failure_set(failure, "the command's process died before it could start");
    if (!report.confined)
        return failure_set(failure, "%s", report.failure.message);

    const char *breach = canary_judge(&canary, &report);
    if (!breach && !badge_tells(launch))
        breach = "the run's processes cannot be told from others";
    if (!breach)
        return true;
    launch->outcome->status = STATUS_CANARY;
    return failure_set(failure, "the canary failed: %s; the command was not started", breach);
}

int start_release(const struct launch *launch)
{
    int error = 0;
    if (write(launch->reports, "", 1) != 1)
        return errno;
    return recv(launch->reports, &error, sizeof error, MSG_WAITALL) == sizeof error ? error : 0;
}
