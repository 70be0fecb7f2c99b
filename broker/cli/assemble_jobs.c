#include "broker/cli/assemble.h"
#include "broker/cli/cli.h"

bool assemble_foreground(struct flags *flags, bool *mirrored, struct failure *failure)
{
    *mirrored = false;
    return !flags->foreground || failure_set(failure, "foreground sessions are not supported yet");
}

int assemble_detach(const struct run_options *options, bool quiet)
{
    (void)options;
    (void)quiet;
    return cli_refuse("--detach is not supported yet");
}
