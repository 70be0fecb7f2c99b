/* Choosing among a log's lines. */
#ifndef POSTERN_RECORD_FILTER_H
#define POSTERN_RECORD_FILTER_H

#include "broker/record/reader.h"

/* Starts zeroed, which passes everything. A line must match one entry of each list that has any. */
struct filter {
    const char *run; /* the start of an id */
    struct strings roles, verdicts, ops;
    struct line_time since, until; /* the latter is not included */
};

bool filter_passes(const struct filter *filter, const struct entry *entry);
void filter_release(struct filter *filter);

struct line_time filter_time_ago(uint64_t milliseconds);
/* RFC 3339, from which the zone, the seconds or the whole time of day may be left out. */
bool filter_time_parse(const char *text, struct line_time *time);

#endif
