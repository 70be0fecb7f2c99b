#include "broker/cli/one_job.h"

#include <jansson.h>
#include <string.h>

#include "broker/run/state.h"
#include "common/scope.h"

static const char *const state_names[] = {
    [JOB_RUNNING] = "running", [JOB_ENDED] = "exited", [JOB_KILLED] = "killed"};

static bool *find_switch(const struct job_switch *switches, const char *word)
{
    for (; switches->name; switches++)
        if (strcmp(word, switches->name) == 0 ||
            (switches->letter && strcmp(word, switches->letter) == 0))
            return switches->value;
    return NULL;
}

bool one_job_parse(const struct subcommand *subcommand, char **argv,
                   const struct job_switch *switches, const char **run, int *status)
{
    for (char **word = argv + 1; *word; word++) {
        bool *value = find_switch(switches, *word);
        if (value) {
            *value = true;
            continue;
        }
        if (**word != '-' && !*run) {
            *run = *word;
            continue;
        }
        if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0)
            *status = cli_help(subcommand);
        else if (**word == '-')
            *status =
                cli_refuse("unknown option '%s'; see postern %s --help", *word, subcommand->name);
        else
            *status =
                cli_refuse("%s takes one id, but got '%s' and '%s'", subcommand->name, *run, *word);
        return false;
    }
    return true;
}

bool one_job_is_outside(const struct subcommand *subcommand)
{
    if (!run_is_nested())
        return true;
    cli_refuse("%s does not work inside a postern run", subcommand->name);
    return false;
}

bool one_job_open(const struct subcommand *subcommand, const char *run, struct job *job)
{
    if (!run) {
        cli_refuse("%s needs a run's id; postern ps --all lists them", subcommand->name);
        return false;
    }
    if (!one_job_is_outside(subcommand))
        return false;
    struct failure failure;
    AUTO_FREE char *state = state_directory(&failure);
    AUTO_FREE char *id = state ? jobs_find(state, run, &failure) : NULL;
    if (id && job_open(job, state, id, &failure))
        return true;
    cli_refuse("%s", failure.message);
    return false;
}

char *one_job_condition(const struct job *job)
{
    return job->state == JOB_ENDED ? memory_format("%s %d", state_names[job->state], job->status)
                                   : memory_copy(state_names[job->state]);
}

void one_job_print_json(const struct job *job)
{
    json_t *command = json_array();
    for (size_t i = 0; i < job->command.count; i++)
        json_array_append_new(command, options_text_to_json(job->command.items[i]));
    bool running = job->state == JOB_RUNNING;
    json_auto_t *json =
        json_pack("{ss ss so? so? sb sb so so so}", "run", job->id, "state",
                  state_names[job->state], "status", running ? NULL : json_integer(job->status),
                  "pid", running ? json_integer(job->launcher.pid) : NULL, "detached",
                  job->detached, "unconfined", job->options.unconfined != NULL, "command", command,
                  "directory", options_text_to_json(job->directory), "workspace",
                  options_text_to_json(job->options.workspace));
    cli_print_json(json);
}
