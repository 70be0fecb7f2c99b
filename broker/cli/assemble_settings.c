#include "broker/cli/assemble.h"
#include "broker/cli/cli.h"

bool assemble_settings(struct flags *flags, bool discover, struct failure *failure)
{
    (void)discover;
    return !flags->policy || failure_set(failure, "policy files are not supported yet");
}
