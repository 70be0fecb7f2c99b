#include "broker/run/run.h"

#include <errno.h>
#include <string.h>

void run_explain_exec_error(struct run_outcome *outcome, const char *program, int error)
{
    bool missing = error == ENOENT || error == ENOTDIR;
    outcome->status = missing ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    failure_set(&outcome->failure, "%s: %s", program,
                missing && !strchr(program, '/') ? "command not found" : strerror(error));
}
