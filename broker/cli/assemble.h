/* From `run`'s flags to the options of a run: the workspace, the policy file, the foreground
 * session and the manifest are all settled here. */
#ifndef POSTERN_CLI_ASSEMBLE_H
#define POSTERN_CLI_ASSEMBLE_H

#include "broker/cli/flags.h"

/* Completes `flags->run`. Makes nothing on disk. */
bool assemble_options(struct flags *flags, struct failure *failure);
/* Runs the command, reports as `postern run` does, and returns the exit status. */
int assemble_launch(const struct run_options *options, bool quiet);

#endif
