/* postern wait: a run's exit status. */
#include "broker/cli/one_job.h"

static int wait_main(int argc, char **argv)
{
    (void)argc;
    bool json = false;
    const struct cli_switch switches[] = {{"--json", NULL, &json}, {0}};
    const char *run = NULL;
    int status;
    if (!switches_parse(&cli_wait, argv, switches, &run, &status))
        return status;
    AUTO_JOB struct job job = JOB_INIT;
    struct failure failure;
    if (!one_job_open(&cli_wait, run, &job))
        return STATUS_REFUSED;
    if (!job_wait(&job, &failure))
        return cli_refuse("%s", failure.message);
    if (job.state == JOB_KILLED)
        cli_say("the launcher of run %s was killed, and the command with it", job.id);
    if (json)
        one_job_print_json(&job);
    return cli_finish(job.status);
}

const struct subcommand cli_wait = {
    .name = "wait",
    .purpose = "wait for a run, and exit with its status",
    .help = "usage: postern wait RUN [--json]\n"
            "\n"
            "Waits until nothing of the run is left, and exits as postern run would have, also if\n"
            "the run ended long ago. If its launcher was killed, says so and exits 137. RUN is an\n"
            "id, or enough of its start.\n"
            "\n"
            "options:\n"
            "      --json  also print the run, as postern ps --json does\n"
            "  -h, --help  show this help\n"
            "\n"
            "examples:\n"
            "  run=$(postern run --detach -- make test)\n"
            "  postern wait \"$run\" || postern output \"$run\"\n",
    .operand = "id",
    .main = wait_main,
};
