/* Carrying a stored log on in a new part every 8 MiB.
 *
 * The threads that record events may not create files in postern's state. So the next part is made
 * well ahead, by the event loop, and stays empty until it is needed.
 */
#ifndef POSTERN_RECORD_ROTATION_H
#define POSTERN_RECORD_ROTATION_H

#include "broker/record/sink.h"

struct rotation {
    const char *state; /* borrowed, as is `id` */
    const char *id;
    unsigned part;  /* that the sink writes to */
    uint64_t began; /* the sink's size when it started on that part */
    int first;      /* once the sink has left it: it carries the run's lock */
    int next;
};

void rotation_prepare(struct rotation *rotation, const struct sink *sink);
/* Adds a line, in the next part if this one is full and that one is ready. */
void rotation_add(struct rotation *rotation, struct sink *sink, const struct buffer *line);
/* Carries on after the last line that another process, now dead, wrote through its copy. */
void rotation_take_over(struct rotation *rotation, struct sink *sink);
/* Removes a part that was never needed. */
void rotation_finish(struct rotation *rotation);
void rotation_close(struct rotation *rotation);

#endif
