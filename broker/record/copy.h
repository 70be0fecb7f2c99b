/* The file that --log names. It is the user's: it may hold other runs, or be no file at all. */
#ifndef POSTERN_RECORD_COPY_H
#define POSTERN_RECORD_COPY_H

#include <sys/types.h>

#include "broker/record/sink.h"
#include "common/failure.h"

struct copy {
    struct sink sink;
    const char *path; /* borrowed; NULL without --log */
    bool created;
    off_t size_before; /* -1 unless it is a regular file that was opened by name */
};

bool copy_open(struct copy *copy, const char *path, struct failure *failure);
/* Takes back what this run wrote, where that can be done without touching anyone else's lines. */
void copy_undo(const struct copy *copy);

#endif
