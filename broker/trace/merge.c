/* The one thread that the views run on. In each round it takes what the backlog and the ring held
 * at one moment, and hands that on in the order of the stamps. */
#include "broker/trace/parts.h"

#include <string.h>

#include "common/scope.h"

enum {
    ROUND_NS = 25000000
};

static void show(struct tracer *tracer, struct trace_event *event)
{
    const struct trace_options *options = tracer->setup.options;
    event->time = event->time > tracer->began ? event->time - tracer->began : 0;
    if (event->kind <= TRACE_CALL && options->filter &&
        !options->filter(options->filter_context, event))
        return;
    scrub_event(&tracer->scrubber, event);
    for (size_t i = 0; i < options->output_count; i++)
        options->outputs[i].view->event(tracer->outlets[i].state, event);
}

/* Every program loads postern's library, which is no doing of its own. */
static bool is_own_doing(const struct tracer *tracer, const struct trace_event *event)
{
    return event->kind == TRACE_ACCESS && event->op == OP_READ && event->allowed &&
           strcmp(event->target, tracer->setup.run.preload) == 0;
}

static void show_gap(struct tracer *tracer, const char *why, uint64_t time)
{
    show(tracer,
         &(struct trace_event){
             .kind = TRACE_GAP, .time = time, .program = "", .target = why, .allowed = true});
}

static void show_item(struct tracer *tracer, struct item *item)
{
    struct trace_event *event = &item->event;
    struct process *process = processes_find(&tracer->started, event->pid);
    if (event->kind == TRACE_START) {
        process = processes_add(&tracer->started, &(struct identity){.pid = event->pid});
        processes_name_after(process, event->program);
        process->parent = event->parent;
        process->began = event->time;
    }
    if (process)
        event->parent = process->parent;
    if (process && event->kind == TRACE_EXIT) {
        event->duration = event->time - process->began;
        event->status = event->status < 0 ? process->said_status : event->status;
        processes_remove(&tracer->started, event->pid);
        lanes_forget(&tracer->lanes, event->pid);
    } else if (process && item->becomes) {
        processes_name_after(process, item->becomes);
    }
    if (event->op == OP_WRITE)
        paths_forget(&tracer->directories);
    if (!is_own_doing(tracer, event))
        show(tracer, event);
}

static const char *rule_for_read(const struct tracer *tracer, const struct trace_event *event)
{
    if (event->error || event->target[0] != '/')
        return NULL;
    struct question question = {.op = OP_READ, .path = event->target};
    struct verdict verdict = policy_decide(tracer->setup.run.policy, NULL, &question);
    return verdict.allowed ? verdict.rule : "reported by the program, and not judged";
}

static uint64_t clamp(uint64_t value, uint64_t least, uint64_t most)
{
    return value < least ? least : value > most ? most : value;
}

static bool show_record(struct tracer *tracer, const struct ring_record *record)
{
    struct process *process = processes_find(&tracer->started, record->pid);
    struct decoded decoded;
    struct trace_event *event = &decoded.event;
    if (process && record->kind == RING_EXIT) {
        process->said_status = record->number & 0xff;
        return true;
    }
    if (!process || (record->kind == RING_READ && !tracer->takes_reads) ||
        !decode_record(record, &tracer->directories, &decoded))
        return false;
    AUTO_FREE char *path = decoded.path;
    event->time = clamp(event->time, tracer->began, tracer->lanes.until);
    event->duration = clamp(event->duration, 0, tracer->lanes.until - event->time);
    event->parent = process->parent;
    event->program = process->identity.program;
    if (event->op == OP_READ)
        event->rule = rule_for_read(tracer, event);
    if (!is_own_doing(tracer, event))
        show(tracer, event);
    return true;
}

static void show_records(struct tracer *tracer, uint64_t until)
{
    for (const struct ring_record *record; (record = lanes_next(&tracer->lanes, until));)
        tracer->lanes.damaged |= !show_record(tracer, record);
}

static void show_losses(struct tracer *tracer, uint64_t now)
{
    if (tracer->told_of_damage || !(tracer->lanes.damaged || tracer->lanes.ring->dropped))
        return;
    tracer->told_of_damage = true;
    show_gap(tracer,
             "a process spoiled the memory through which reads and calls are reported, so some "
             "may be missing from here on",
             now);
}

void merge_all(struct tracer *tracer)
{
    for (bool last = false; !last;) {
        struct items items = TAILQ_HEAD_INITIALIZER(items);
        lanes_await_bell(tracer->lanes.ring, ROUND_NS);
        uint64_t now = backlog_take(&tracer->backlog, &items, &last);
        lanes_copy(&tracer->lanes, now);
        for (struct item *item = TAILQ_FIRST(&items), *next; item; item = next) {
            next = TAILQ_NEXT(item, link);
            show_records(tracer, item->stamp);
            show_item(tracer, item);
            item_free(item);
        }
        show_records(tracer, UINT64_MAX);
        show_losses(tracer, now);
        paths_forget(&tracer->directories);
        for (size_t i = 0; i < tracer->setup.options->output_count; i++)
            (void)fflush(tracer->outlets[i].file);
    }
}
