/* Checking a log against its chain. */
#ifndef POSTERN_RECORD_VERIFY_H
#define POSTERN_RECORD_VERIFY_H

#include "broker/record/chain.h"
#include "broker/record/reader.h"

#define AUTO_VERIFICATION __attribute__((cleanup(verify_release)))

enum {
    VERIFY_PROBLEMS_MAX = 20
};

struct verify_problem {
    size_t line;
    const char *kind; /* one word, for scripts */
    char *message;    /* may quote the log */
};

/* Starts zeroed. The log is intact if there are no problems. */
struct verification {
    size_t lines;           /* that were found in order */
    struct chain_hash head; /* the last of them */
    bool broken;            /* the last problem is a break, after which nothing was checked */
    size_t live_runs;       /* which have no end line yet */
    uint64_t omitted;       /* events that the runs left out at their size limit */
    struct verify_problem problems[VERIFY_PROBLEMS_MAX + 1]; /* a break always has room */
    size_t count;
    size_t unlisted;
};

/* `state`, which may be NULL, has the stored logs: they tell which runs are live, and which have
 * added to a --log file. `anchor`, which may be NULL, is a hash that some line must have. */
void verify_log(struct reader *reader, const char *state, const char *anchor,
                struct verification *result);
void verify_release(struct verification *result);

#endif
