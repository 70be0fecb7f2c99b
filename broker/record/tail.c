#include "broker/record/tail.h"

#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/memory.h"
#include "common/scope.h"

enum {
    FIRST_NAP_US = 20,
    LONGEST_NAP_US = 2000,
    REGAINED_US = 1000, /* of patience, each time that the lock is had */
    FIRST_WINDOW = 1024,
    LARGEST_WINDOW = 64 << 20, /* more than any line */
};

static bool is_taken(int fd)
{
    return fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static void release(int fd)
{
    if (fd >= 0)
        (void)flock(fd, LOCK_UN);
}

void tail_lock(struct tail *tail, int patience_ms)
{
    long patience = patience_ms * 1000L;
    long left = tail->contested ? 0 : patience;
    for (long nap = FIRST_NAP_US;; nap = nap < LONGEST_NAP_US ? 2 * nap : nap) {
        tail->contested = is_taken(tail->turn);
        if (tail->contested && left > 0) {
            left -= nap;
        } else if (!is_taken(tail->fd)) {
            tail->waited_us -= tail->waited_us < REGAINED_US ? tail->waited_us : REGAINED_US;
            return;
        } else if (tail->waited_us >= patience) {
            return;
        } else {
            tail->waited_us += nap;
            release(tail->turn);
        }
        (void)usleep((useconds_t)nap);
    }
}

void tail_unlock(const struct tail *tail)
{
    release(tail->fd);
    release(tail->turn);
}

static bool mark_is_in_place(const struct tail *tail)
{
    char found[sizeof tail->mark];
    ssize_t length = (ssize_t)tail->mark_length;
    return pread(tail->fd, found, tail->mark_length, tail->end - length) == length &&
           memcmp(found, tail->mark, tail->mark_length) == 0;
}

static void find_head(const struct tail *tail, off_t size, struct chain_hash *head)
{
    off_t added = size - tail->end;
    for (off_t window = FIRST_WINDOW; window <= LARGEST_WINDOW; window *= 4) {
        off_t length = window < added ? window : added;
        AUTO_FREE char *text = memory_new((size_t)length);
        if (pread(tail->fd, text, (size_t)length, size - length) != length ||
            chain_find_last(text, (size_t)length, head) || length == added)
            return;
    }
}

void tail_catch_up(const struct tail *tail, struct chain_hash *head, bool *torn)
{
    struct stat status;
    char last = '\n';
    if (fstat(tail->fd, &status) != 0 || status.st_size == tail->end)
        return;
    *torn = status.st_size && pread(tail->fd, &last, 1, status.st_size - 1) == 1 && last != '\n';
    /* If this run's last line has gone, following what is there now would hide that. */
    if (status.st_size > tail->end && mark_is_in_place(tail))
        find_head(tail, status.st_size, head);
}

void tail_note(struct tail *tail, int writer, const char *bytes, size_t length)
{
    off_t end = length ? lseek(writer, 0, SEEK_CUR) : -1;
    if (end < 0)
        return;
    tail->end = end;
    tail->mark_length = length < sizeof tail->mark ? length : sizeof tail->mark;
    memcpy(tail->mark, bytes + length - tail->mark_length, tail->mark_length);
}
