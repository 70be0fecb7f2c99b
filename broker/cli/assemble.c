#include "broker/cli/assemble.h"

bool assemble_options(struct flags *flags, struct failure *failure)
{
    bool mirrored = false;
    return assemble_foreground(flags, &mirrored, failure) &&
           assemble_settings(flags, !mirrored, failure) && assemble_manifest(flags, failure);
}
