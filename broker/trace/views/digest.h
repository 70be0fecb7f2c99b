/* The parts of the digest. */
#ifndef POSTERN_TRACE_VIEWS_DIGEST_H
#define POSTERN_TRACE_VIEWS_DIGEST_H

#include "broker/trace/views/totals.h"
#include "broker/trace/views/words.h"

struct digest {
    FILE *out;
    const struct trace_run *run;
    bool colour;
    bool filtered;
    struct totals *totals;
    struct buffer text;
};

void digest_add_heading(struct digest *digest, const char *heading);
void digest_add_processes(struct digest *digest);
void digest_add_files(struct digest *digest);

#endif
