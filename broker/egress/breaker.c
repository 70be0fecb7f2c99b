#include "broker/egress/egress.h"

#include <string.h>

#include "common/scope.h"

enum {
    BUCKETS = 256,
    BUCKET_LENGTH_MAX = 16, /* beyond it, the host that failed longest ago is forgotten */
    DEFAULT_FAILURES = 3,
    DEFAULT_PAUSE_MS = 60000,
};

/* A host whose last attempt failed. */
struct streak {
    struct streak *next;
    unsigned failures;
    unsigned addresses; /* that have failed since the last whole failure */
    uint64_t paused_until;
    char host[HOST_NAME_SIZE];
};

struct breaker {
    pthread_mutex_t lock;
    struct breaker_limits limits;
    struct streak *buckets[BUCKETS];
};

struct breaker *breaker_new(struct breaker_limits limits)
{
    struct breaker *breaker = memory_new(sizeof *breaker);
    pthread_mutex_init(&breaker->lock, NULL);
    breaker->limits.failures = limits.failures ? limits.failures : DEFAULT_FAILURES;
    breaker->limits.pause_ms = limits.pause_ms ? limits.pause_ms : DEFAULT_PAUSE_MS;
    return breaker;
}

static struct streak *unlink_streak(struct streak **link)
{
    struct streak *streak = *link;
    if (streak)
        *link = streak->next;
    return streak;
}

void breaker_free(struct breaker *breaker)
{
    for (size_t i = 0; breaker && i < BUCKETS; i++)
        while (breaker->buckets[i])
            free(unlink_streak(&breaker->buckets[i]));
    free(breaker);
}

static struct streak **bucket_of(struct breaker *breaker, const char *host)
{
    return &breaker->buckets[site_hash(host) % BUCKETS];
}

static struct streak **find(struct breaker *breaker, const struct site *site,
                            char host[HOST_NAME_SIZE])
{
    site_host(site, host);
    struct streak **link = bucket_of(breaker, host);
    while (*link && strcmp((*link)->host, host) != 0)
        link = &(*link)->next;
    return link;
}

bool breaker_admits(struct breaker *breaker, const struct site *site, uint64_t now_ms,
                    char reason[EGRESS_REASON_SIZE])
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&breaker->lock);
    char host[HOST_NAME_SIZE];
    const struct streak *streak = *find(breaker, site, host);
    if (!streak || streak->paused_until <= now_ms || site_is_loopback(site))
        return true;
    (void)snprintf(reason, EGRESS_REASON_SIZE, "paused for %llu s after %u failure%s in a row",
                   (unsigned long long)(breaker->limits.pause_ms + 999) / 1000,
                   breaker->limits.failures, breaker->limits.failures == 1 ? "" : "s");
    return false;
}

void breaker_note_success(struct breaker *breaker, const struct site *site)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&breaker->lock);
    char host[HOST_NAME_SIZE];
    free(unlink_streak(find(breaker, site, host)));
}

static void put_first(struct streak **bucket, struct streak *streak)
{
    streak->next = *bucket;
    *bucket = streak;
    for (size_t length = 0; *bucket && length < BUCKET_LENGTH_MAX; length++)
        bucket = &(*bucket)->next;
    free(unlink_streak(bucket));
}

/* The count outlasts a pause, so one more failure after it starts the next. */
bool breaker_note_failure(struct breaker *breaker, const struct site *site, uint64_t now_ms,
                          unsigned addresses)
{
    if (site_is_loopback(site))
        return false;
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&breaker->lock);
    char host[HOST_NAME_SIZE];
    struct streak *streak = unlink_streak(find(breaker, site, host));
    if (!streak) {
        streak = memory_new(sizeof *streak);
        (void)snprintf(streak->host, sizeof streak->host, "%s", host);
    }
    bool pauses = false;
    if (streak->paused_until <= now_ms && ++streak->addresses >= addresses) {
        streak->addresses = 0;
        streak->failures += streak->failures < breaker->limits.failures;
        pauses = streak->failures == breaker->limits.failures;
    }
    if (pauses)
        streak->paused_until = now_ms + breaker->limits.pause_ms;
    put_first(bucket_of(breaker, host), streak);
    return pauses;
}
