/* The command line of a subcommand that takes only switches, and at most one operand. */
#ifndef POSTERN_CLI_SWITCHES_H
#define POSTERN_CLI_SWITCHES_H

#include "broker/cli/cli.h"

/* A list of these ends with one that has no name. */
struct cli_switch {
    const char *name;
    const char *letter; /* or NULL */
    bool *value;
};

/* `operand` is NULL if the subcommand takes none. Otherwise `*operand` starts as NULL, and stays so
 * if none is given. False means that the help or a refusal was printed: exit with `*status`. */
bool switches_parse(const struct subcommand *subcommand, char **argv,
                    const struct cli_switch *switches, const char **operand, int *status);

#endif
