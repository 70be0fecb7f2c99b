/* The end of a file that several runs add to, so that their lines make one chain. */
#ifndef POSTERN_RECORD_TAIL_H
#define POSTERN_RECORD_TAIL_H

#include <sys/types.h>

#include "broker/record/chain.h"

struct tail {
    int fd;         /* the file, opened anew for reading and locking */
    int turn;       /* see tail_lock(); -1 for none */
    long waited_us; /* for holders of `fd`'s lock that do not take `turn` */
    off_t end;      /* of this run's last write */
    char mark[24];  /* the last bytes of that write */
    size_t mark_length;
    bool contested; /* patience ran out, so don't wait again until `turn` is free */
};

/* Any reader can hold the file's lock, as often and as long as it likes. So a run waits for it only
 * so long in all, and then writes without it. One user's runs also lock `turn`, which no confined
 * program can open, and that keeps their chain whole even then. */
void tail_lock(struct tail *tail, int patience_ms);
void tail_unlock(const struct tail *tail);

/* Moves `head` on to whatever others have added, and sets `torn` if that ends in part of a line. */
void tail_catch_up(const struct tail *tail, struct chain_hash *head, bool *torn);
/* `bytes` have just been written through `writer`. */
void tail_note(struct tail *tail, int writer, const char *bytes, size_t length);

#endif
