/* What the subcommands that take a RUN share. */
#ifndef POSTERN_CLI_ONE_JOB_H
#define POSTERN_CLI_ONE_JOB_H

#include "broker/cli/cli.h"
#include "broker/jobs/jobs.h"

/* A list of these ends with a zeroed one. */
struct job_switch {
    const char *name;
    const char *letter; /* or NULL */
    bool *value;
};

/* `*run` stays NULL if none is given. False means: exit with `*status`. */
bool one_job_parse(const struct subcommand *subcommand, char **argv,
                   const struct job_switch *switches, const char **run, int *status);
/* These two print their refusal. */
bool one_job_is_outside(const struct subcommand *subcommand);
bool one_job_open(const struct subcommand *subcommand, const char *run, struct job *job);

/* "running", "exited 2" or "killed". Allocated. */
char *one_job_condition(const struct job *job);
void one_job_print_json(const struct job *job);

#endif
