/* Looking for a message a little while before sleeping on it.
 *
 * Waking a sleeping processor takes longer than most requests do, so both ends of a channel poll
 * first. That is wasted when messages are far apart, or the other end has no processor to run on,
 * so each miss doubles the number of waits that go without.
 */
#ifndef POSTERN_POLLING_H
#define POSTERN_POLLING_H

#include <stdbool.h>
#include <stdint.h>

enum {
    POLLING_LOOKS = 300, /* about 0.1 ms */
    POLLING_REST_MAX = 128,
};

struct polling {
    uint8_t rest;
    uint8_t resting;
};

/* A first few waits go without, for the many processes that make only a few calls. */
#define POLLING_INIT ((struct polling){.resting = 3})

static inline void polling_wait(struct polling *polling, bool (*has_come)(int fd), int fd)
{
    if (polling->resting) {
        polling->resting--;
        return;
    }
    for (int looks = 0; looks < POLLING_LOOKS; looks++) {
        if (has_come(fd)) {
            polling->rest /= 2;
            return;
        }
    }
    polling->resting = polling->rest;
    polling->rest =
        polling->rest >= POLLING_REST_MAX / 2 ? POLLING_REST_MAX : 2 * polling->rest + 1;
}

#endif
