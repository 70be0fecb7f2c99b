/* Writes lines to one descriptor, in batches of whole lines. A line that cannot be written is
 * counted and dropped: a full disk or a vanished reader never stops a run. */
#ifndef POSTERN_RECORD_SINK_H
#define POSTERN_RECORD_SINK_H

#include <stdbool.h>
#include <stdint.h>

#include "broker/record/tail.h"

struct sink {
    int fd;          /* owned; with -1, every line is lost to `error` */
    bool stream;     /* a pipe, socket or terminal, whose reader may fall behind */
    int patience_ms; /* how long a stream may accept nothing before lines are dropped */

    struct buffer pending;
    uint64_t size; /* of what was written or is pending */
    uint64_t lost; /* lines */
    int error;     /* behind the last loss */
    bool stalled;  /* patience ran out, so don't wait again until the reader is back */
    bool torn;     /* the output ends in part of a line */

    bool chained;
    bool shared;                /* others add to the file too, and `tail` is open */
    struct chain_hash head;     /* the last line that was written */
    struct chain_hash followed; /* the line before the last batch */
    struct tail tail;
    struct buffer sealed;
};

#define SINK_INIT ((struct sink){.fd = -1, .patience_ms = 5000})

/* From now on lines are sealed as they are written, so a lost line leaves no break in the chain.
 * `reader`, which may be -1, is the same file opened anew, for following what others add. */
void sink_chain(struct sink *sink, int reader);
void sink_add(struct sink *sink, const struct buffer *line);
void sink_flush(struct sink *sink);
/* Drops what is pending. */
void sink_close(struct sink *sink);

#endif
