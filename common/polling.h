/* Looking for a message a little while before sleeping on it.
 *
 * Waking a sleeping processor takes longer than most requests do, so both ends of a channel poll
 * first, and give way to whatever else could run. That is wasted when messages are far apart, so
 * each miss doubles the number of waits that go without. When others have kept the processor,
 * sleeping would have been quicker, and the most go without.
 */
#ifndef POSTERN_POLLING_H
#define POSTERN_POLLING_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    POLLING_NS = 300000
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
        began = began ? began : now();
        sched_yield();
        uint64_t waited = now() - began;
        if (began && waited < POLLING_NS)
            continue;
        polling->resting = waited > 2 * (uint64_t)POLLING_NS ? UINT8_MAX : polling->rest;
        polling->rest = (uint8_t)(2 * polling->rest + 1);
        return;
    }
    polling->rest /= 2;
}

#endif
