/* Writes lines to one descriptor, in batches of whole lines. A line that cannot be written is
 * counted and dropped: a full disk or a vanished reader never stops a run. */
#ifndef POSTERN_RECORD_SINK_H
#define POSTERN_RECORD_SINK_H

#include <stdbool.h>
#include <stdint.h>

#include "broker/record/buffer.h"

struct sink {
    int fd;          /* owned; with -1, every line is lost to `error` */
    bool stream;     /* a pipe, socket or terminal, whose reader may fall behind */
    int patience_ms; /* how long a stream may accept nothing before lines are dropped */

    struct buffer pending;
    uint64_t size; /* of all the lines added */
    uint64_t lost; /* lines */
    int error;     /* behind the last loss */
    bool stalled;  /* patience ran out, so don't wait again until the reader is back */
    bool torn;     /* the output ends in part of a line */
};

#define SINK_INIT ((struct sink){.fd = -1, .patience_ms = 5000})

void sink_add(struct sink *sink, const struct buffer *line);
void sink_flush(struct sink *sink);
/* Drops what is pending. */
void sink_close(struct sink *sink);

#endif
