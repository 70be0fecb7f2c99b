#include "broker/cli/assemble.h"
#include "broker/cli/cli.h"

bool assemble_manifest(struct flags *flags, struct failure *failure)
{
    return !(flags->manifest || flags->verify_key || flags->allow_unsandboxed) ||
           failure_set(failure, "manifests are not supported yet");
}
