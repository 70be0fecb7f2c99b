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
    POLLING_NS = 100000,
    POLLING_REST_MAX = 128,
};

struct polling {
    uint8_t rest;
    uint8_t resting;
};

/* A first few waits go without, for the many processes that make only a few calls. */
#define POLLING_INIT ((struct polling){.resting = 3})

static inline bool polling_is_due(const struct polling *polling)
{
    return !polling->resting;
}

/* `now` gives nanoseconds, or 0 if it cannot. */
static inline void polling_wait(struct polling *polling, bool (*has_come)(const void *where),
                                const void *where, uint64_t (*now)(void))
{
    if (polling->resting) {
        polling->resting--;
        return;
    }
    for (uint64_t began = 0; !has_come(where);) {
        uint64_t moment = now();
        began = began ? began : moment;
        if (moment && moment - began < POLLING_NS)
            continue;
        polling->resting = polling->rest;
        polling->rest =
            polling->rest < POLLING_REST_MAX / 2 ? 2 * polling->rest + 1 : POLLING_REST_MAX;
        return;
    }
    polling->rest /= 2;
}

#endif
