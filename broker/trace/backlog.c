#include "broker/trace/parts.h"

#include "common/clock.h"
#include "common/scope.h"

enum {
    WEIGHT_MAX = 1 << 20, /* bytes */
    UNPACED_MAX = 2 << 20,
};

void backlog_init(struct backlog *backlog, struct ring *ring)
{
    pthread_mutex_init(&backlog->lock, NULL);
    pthread_cond_init(&backlog->emptied, NULL);
    TAILQ_INIT(&backlog->ready);
    TAILQ_INIT(&backlog->open);
    backlog->ring = ring;
}

void backlog_await_room(struct backlog *backlog)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    while (backlog->weight > WEIGHT_MAX && !backlog->closed)
        pthread_cond_wait(&backlog->emptied, &backlog->lock);
}

static void add_locked(struct backlog *backlog, struct item *item)
{
    item->stamp = clock_ns();
    TAILQ_INSERT_TAIL(&backlog->ready, item, link);
    backlog->weight += item->weight;
    if (backlog->weight > WEIGHT_MAX / 2)
        lanes_ring_bell(backlog->ring);
}

void backlog_add(struct backlog *backlog, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    if (backlog->closed)
        item_free(item);
    else
        add_locked(backlog, item);
}

void backlog_add_unpaced(struct backlog *backlog, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    if (!backlog->closed && backlog->unpaced <= UNPACED_MAX) {
        backlog->unpaced += item->weight;
        add_locked(backlog, item);
        return;
    }
    item_free(item);
    if (backlog->closed || backlog->shedding)
        return;
    backlog->shedding = true;
    struct item *gap = item_new(TRACE_GAP, &(struct identity){0});
    gap->event.target = "the trace's reader fell behind, and some datagrams, queries or server "
                        "names were left out";
    add_locked(backlog, gap);
}

void backlog_open(struct backlog *backlog, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    TAILQ_INSERT_TAIL(&backlog->open, item, link);
}

void backlog_take_back(struct backlog *backlog, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    TAILQ_REMOVE(&backlog->open, item, link);
}

static struct item *copy_as_interrupted(const struct trace_event *event)
{
    struct item *copy = item_new(event->kind, &(struct identity){0});
    copy->event = *event;
    copy->event.program = item_keep(copy, event->program);
    copy->event.target = item_keep(copy, event->target);
    copy->event.rule = item_keep(copy, event->rule);
    copy->event.allow_value = item_keep(copy, event->allow_value);
    copy->event.duration = clock_ns() - event->time;
    copy->event.error = EINTR;
    return copy;
}

void backlog_close(struct backlog *backlog)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    for (const struct item *item = TAILQ_FIRST(&backlog->open); item; item = TAILQ_NEXT(item, link))
        add_locked(backlog, copy_as_interrupted(&item->event));
    backlog->closed = true;
    pthread_cond_broadcast(&backlog->emptied);
    lanes_ring_bell(backlog->ring);
}

uint64_t backlog_take(struct backlog *backlog, struct items *taken, bool *last)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&backlog->lock);
    TAILQ_CONCAT(taken, &backlog->ready, link);
    backlog->weight = backlog->unpaced = 0;
    backlog->shedding = false;
    pthread_cond_broadcast(&backlog->emptied);
    *last = backlog->closed;
    return clock_ns();
}
