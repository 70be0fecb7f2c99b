/* The flags of `postern run`. */
#ifndef POSTERN_CLI_FLAGS_H
#define POSTERN_CLI_FLAGS_H

#include "broker/run/run.h"

struct flags {
    struct run_options run; /* its command is what follows the flags, and may be empty */
    bool quiet;
    bool help;
};

/* Borrows from argv, whose first entry is the subcommand's name. */
bool flags_parse(struct flags *flags, int argc, char **argv, struct failure *failure);
void flags_clear(struct flags *flags);

#endif
