/* Reads a stored log back, a line at a time. */
#ifndef POSTERN_RECORD_READER_H
#define POSTERN_RECORD_READER_H

#include <stdio.h>

#include "broker/record/line.h"
#include "common/memory.h"

#define AUTO_READER __attribute__((cleanup(reader_close)))

enum entry_kind {
    ENTRY_DAMAGED, /* torn, or no JSON object */
    ENTRY_START,
    ENTRY_DECISION,
    ENTRY_END,
    ENTRY_UNKNOWN, /* sound, but of a kind that this version does not write */
};

/* One line. Strings hold the original bytes, and are "" where the line has no such field. */
struct entry {
    enum entry_kind kind;
    size_t number;
    const char *line; /* as stored, less the newline */
    const char *time;

    /* ENTRY_START */
    struct strings command;
    const char *workspace;
    bool strict;

    /* ENTRY_DECISION */
    long long pid;
    const char *program, *op, *target, *verdict, *rule, *allow;
    bool harmless;

    /* ENTRY_END */
    struct record_ending ending;
    struct line_counts counts;
};

/* Starts zeroed. */
struct reader {
    char *id;
    bool live; /* when the log was opened */
    int error; /* the errno that cut reading short, or 0 */

    FILE *file;
    char *line;
    size_t capacity;
    struct entry entry;
    struct strings texts; /* that `entry` points at */
};

/* `run` is an id or the start of one, or NULL for the last run. */
bool reader_open(struct reader *reader, const char *state, const char *run,
                 struct failure *failure);
/* Valid until the next call. NULL at the end. */
const struct entry *reader_next(struct reader *reader);
void reader_rewind(struct reader *reader);
void reader_close(struct reader *reader);

#endif
