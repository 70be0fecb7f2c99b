/* What the subcommands that trace a run share. */
#ifndef POSTERN_CLI_TRACE_H
#define POSTERN_CLI_TRACE_H

#include "broker/cli/flags.h"
#include "broker/trace/trace.h"

/* Refuses what cannot be traced, and says so loudly if the policy will not be enforced. */
bool trace_announce(const struct flags *flags, bool observe, struct failure *failure);

/* ---- trace_file.c ---- */

struct trace_file {
    int fd;
    char *path; /* absolute, if it is a regular file that was opened by name */
    bool created;
};

#define TRACE_FILE_INIT \
    {                   \
        .fd = -1        \
    }

/* "-" is stdout. An existing file is left as it is, for the tracer to empty. */
bool trace_file_open(struct trace_file *file, const char *name, struct failure *failure);
/* Removes a file that was made for nothing. */
void trace_file_close(struct trace_file *file);

#endif
