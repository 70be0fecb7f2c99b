/* The end of a file that several runs add to, so that their lines make one chain. */
#ifndef POSTERN_RECORD_TAIL_H
#define POSTERN_RECORD_TAIL_H

#include <sys/types.h>

#include "broker/record/chain.h"

struct tail {
    int fd;        /* the file, opened anew for reading and locking */
    off_t end;     /* of this run's last write */
    char mark[24]; /* the last bytes of that write */
    size_t mark_length;
    bool contested; /* patience ran out, so don't wait again until the lock is free */
};

/* Any reader can hold the lock for ever, the run itself included. So this gives up after a while:
 * a line that is written without it may break the chain, but is not lost. */
void tail_lock(struct tail *tail, int patience_ms);
void tail_unlock(const struct tail *tail);

/* Moves `head` on to whatever others have added, and sets `torn` if that ends in part of a line. */
void tail_catch_up(const struct tail *tail, struct chain_hash *head, bool *torn);
/* `bytes` have just been written through `writer`. */
void tail_note(struct tail *tail, int writer, const char *bytes, size_t length);

#endif
