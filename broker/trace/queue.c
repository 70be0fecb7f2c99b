#include "broker/trace/parts.h"

#include <string.h>

#include "common/clock.h"
#include "common/scope.h"

enum {
    WEIGHT_MAX = 1 << 20 /* bytes */
};

struct item *item_new(enum trace_kind kind, const struct identity *who)
{
    struct item *item = memory_new(sizeof *item);
    item->weight = sizeof *item;
    item->event = (struct trace_event){
        .kind = kind,
        .time = clock_ns(),
        .pid = who->pid,
        .program = item_keep(item, who->program),
        .target = "",
        .allowed = true,
    };
    return item;
}

const char *item_keep(struct item *item, const char *text)
{
    if (!text)
        return NULL;
    char *copy = memory_copy(text);
    strings_add(&item->texts, copy);
    item->weight += strlen(copy);
    return copy;
}

void item_free(struct item *item)
{
    strings_clear(&item->texts);
    strings_clear(&item->arguments);
    free(item);
}

void queue_init(struct queue *queue, struct ring *ring)
{
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->emptied, NULL);
    TAILQ_INIT(&queue->ready);
    TAILQ_INIT(&queue->open);
    queue->ring = ring;
}

void queue_await_room(struct queue *queue)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    while (queue->weight > WEIGHT_MAX && !queue->closed)
        pthread_cond_wait(&queue->emptied, &queue->lock);
}

static void add_locked(struct queue *queue, struct item *item)
{
    item->stamp = clock_ns();
    TAILQ_INSERT_TAIL(&queue->ready, item, link);
    queue->weight += item->weight;
    if (queue->weight > WEIGHT_MAX / 2)
        lanes_ring_bell(queue->ring);
}

void queue_add(struct queue *queue, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    if (queue->closed)
        item_free(item);
    else
        add_locked(queue, item);
}

void queue_open(struct queue *queue, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    TAILQ_INSERT_TAIL(&queue->open, item, link);
}

void queue_take_back(struct queue *queue, struct item *item)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    TAILQ_REMOVE(&queue->open, item, link);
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

void queue_close(struct queue *queue)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    for (const struct item *item = TAILQ_FIRST(&queue->open); item; item = TAILQ_NEXT(item, link))
        add_locked(queue, copy_as_interrupted(&item->event));
    queue->closed = true;
    pthread_cond_broadcast(&queue->emptied);
    lanes_ring_bell(queue->ring);
}

uint64_t queue_take(struct queue *queue, struct items *taken, bool *last)
{
    AUTO_LOCK pthread_mutex_t *lock = scope_lock(&queue->lock);
    TAILQ_CONCAT(taken, &queue->ready, link);
    queue->weight = 0;
    pthread_cond_broadcast(&queue->emptied);
    *last = queue->closed;
    return clock_ns();
}
