/* postern stop: ending a run from outside. */
#include "broker/cli/one_job.h"
#include "common/scope.h"

static int stop(struct job *job, bool json)
{
    struct failure failure;
    bool was_running = job->state == JOB_RUNNING;
    if (!job_stop(job, &failure))
        return cli_refuse("%s", failure.message);
    AUTO_FREE char *condition = one_job_condition(job);
    if (json)
        one_job_print_json(job);
    else
        printf("run %s %s: %s\n", job->id, was_running ? "was stopped" : "had already ended",
               condition);
    return cli_finish(0);
}

static int stop_main(int argc, char **argv)
{
    (void)argc;
    bool json = false;
    const struct cli_switch switches[] = {{"--json", NULL, &json}, {0}};
    const char *run = NULL;
    int status;
    if (!switches_parse(&cli_stop, argv, switches, &run, &status))
        return status;
    AUTO_JOB struct job job = JOB_INIT;
    return one_job_open(&cli_stop, run, &job) ? stop(&job, json) : STATUS_REFUSED;
}

const struct subcommand cli_stop = {
    .name = "stop",
    .purpose = "end a run and everything it started",
    .help =
        "usage: postern stop RUN [--json]\n"
        "\n"
        "Sends the run's command TERM, and after 4 seconds kills whatever is left. Exits 0 once\n"
        "nothing of the run remains, also if it had already ended. RUN is an id, or enough of\n"
        "its start.\n"
        "\n"
        "options:\n"
        "      --json  print the run, as postern ps --json does\n"
        "  -h, --help  show this help\n"
        "\n"
        "examples:\n"
        "  run=$(postern run --detach -- ./server)\n"
        "  postern stop \"$run\"\n",
    .operand = "id",
    .main = stop_main,
};
