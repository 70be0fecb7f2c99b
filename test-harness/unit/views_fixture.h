/* Showing made-up events to a view, in the policy fixture's world. */
#ifndef POSTERN_TEST_VIEWS_FIXTURE_H
#define POSTERN_TEST_VIEWS_FIXTURE_H

#include "test-harness/unit/policy_fixture.h"

#include "broker/trace/trace.h"

struct showing {
    struct world *world;
    const struct trace_view *view;
    struct trace_run run;
    void *state;
    FILE *out;
    char *tail; /* the last megabyte or so of what the view wrote */
    size_t tail_length;
};

/* Loads the default policy, and starts process 1. */
void showing_begin(struct showing *showing, struct world *world, const struct trace_view *view,
                   const void *settings);
/* An event with no pid, program or target gets 1, "tool" and "". */
void showing_add(struct showing *showing, struct trace_event event);
/* Returns the output, which lasts as long as the world. */
const char *showing_end(struct showing *showing);

/* Shows ever new processes, files, hosts and calls until every table is full, and then half as
 * many again, or $FLOOD_EVENTS. The second lot must not make the heap grow. */
void showing_flood(struct showing *showing, bool allowed);

#endif
