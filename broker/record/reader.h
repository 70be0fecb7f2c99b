/* Reads a log back, a line at a time, through all of its parts. */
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
    size_t length;
    bool terminated;
    const char *time, *run, *role;

    /* ENTRY_START */
    struct strings command;
    const char *workspace;
    bool strict;
    const char *copy, *copy_after;

    /* ENTRY_DECISION */
    long long pid;
    const char *program, *op, *target, *verdict, *rule, *allow, *owner;
    bool harmless;

    /* ENTRY_END */
    struct record_ending ending;
    struct line_counts counts;
};

/* Starts zeroed. */
struct reader {
    char *id; /* NULL unless it is a stored log */
    char *path;
    bool live; /* as of opening, or of reader_refresh(): a line without its newline is held back */
    int error; /* the errno that cut reading short, or 0 */

    FILE *first;
    FILE *later; /* the part being read, unless that is the first */
    unsigned part;
    char *line;
    size_t capacity;
    struct entry entry;
    struct strings texts; /* that `entry` points at */
};

/* `run` is an id or the start of one, or NULL for the last run. */
bool reader_open(struct reader *reader, const char *state, const char *run,
                 struct failure *failure);
/* Takes a whole id. */
bool reader_open_id(struct reader *reader, const char *state, const char *id,
                    struct failure *failure);
bool reader_open_file(struct reader *reader, const char *path, struct failure *failure);
/* Valid until the next call. NULL at the end, after which more may yet be written. */
const struct entry *reader_next(struct reader *reader);
/* Finds out whether a stored log's run is still going. */
void reader_refresh(struct reader *reader);
bool reader_can_rewind(const struct reader *reader);
void reader_rewind(struct reader *reader);
void reader_close(struct reader *reader);

#endif
