/* postern output: what a detached run has printed. */
#include <inttypes.h>
#include <string.h>

#include "broker/cli/one_job.h"
#include "common/scope.h"

enum {
    FOLLOW_PERIOD_MS = 50
};

/* The bytes are the command's own, and go out as they would have without --detach. */
static bool copy_to_end(int fd)
{
    char chunk[65536];
    ssize_t size = 0;
    while (!ferror(stdout) && (size = read(fd, chunk, sizeof chunk)) > 0)
        (void)fwrite(chunk, 1, (size_t)size, stdout);
    (void)fflush(stdout);
    return size >= 0;
}

static int show(struct job *job, bool follow)
{
    struct failure failure;
    AUTO_FD int fd = job_open_output(job, &failure);
    if (fd < 0)
        return cli_refuse("%s", failure.message);
    bool readable = copy_to_end(fd);
    for (bool ended = !follow; readable && !ended && !ferror(stdout);) {
        ended = job_ends_within(job, FOLLOW_PERIOD_MS);
        readable = copy_to_end(fd);
    }
    if (!readable)
        return cli_refuse("cannot read the output of run %s: %s", job->id, strerror(errno));
    if (follow && !ferror(stdout) && !job_wait(job, &failure))
        return cli_refuse("%s", failure.message);
    if (job->lost_bytes)
        cli_say("%" PRIu64 " bytes of this output were lost to a write error", job->lost_bytes);
    return cli_finish(0);
}

static int output_main(int argc, char **argv)
{
    (void)argc;
    bool follow = false;
    const struct cli_switch switches[] = {{"--follow", "-f", &follow}, {0}};
    const char *run = NULL;
    int status;
    if (!switches_parse(&cli_output, argv, switches, &run, &status))
        return status;
    AUTO_JOB struct job job = JOB_INIT;
    return one_job_open(&cli_output, run, &job) ? show(&job, follow) : STATUS_REFUSED;
}

const struct subcommand cli_output = {
    .name = "output",
    .purpose = "print a detached run's output",
    .help = "usage: postern output RUN [--follow]\n"
            "\n"
            "Prints what a detached run has written to stdout and stderr so far, byte for byte,\n"
            "and its summary once it has ended. RUN is an id, or enough of its start.\n"
            "\n"
            "options:\n"
            "  -f, --follow  keep printing until the run ends\n"
            "  -h, --help    show this help\n"
            "\n"
            "examples:\n"
            "  run=$(postern run --detach -- make test)\n"
            "  postern output \"$run\" --follow\n",
    .operand = "id",
    .main = output_main,
};
