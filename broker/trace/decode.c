/* A record says no more than that a read or a call happened, or that a program was missing. It
 * cannot pass for a write, a connect or a denial. */
#include "broker/trace/parts.h"

#include <errno.h>
#include <string.h>

enum {
    ERRNO_MAX = 4095
};

struct cursor {
    const char *at;
    const char *end;
};

/* NULL unless a NUL comes before the end. */
static const char *take_text(struct cursor *cursor)
{
    const char *text = cursor->at;
    const char *end = memchr(text, '\0', (size_t)(cursor->end - text));
    if (end)
        cursor->at = end + 1;
    return end ? text : NULL;
}

static char *without_deleted(const char *path)
{
    static const char suffix[] = " (deleted)";
    size_t length = strlen(path);
    bool has = length >= sizeof suffix && strcmp(path + length - strlen(suffix), suffix) == 0;
    return memory_copy_part(path, has ? length - strlen(suffix) : length);
}

static bool decode_access(const struct ring_record *record, struct cursor cursor,
                          struct directories *known, struct decoded *decoded)
{
    struct trace_event *event = &decoded->event;
    const char *path = take_text(&cursor);
    if (!path || !path[0] || record->number < 0 || record->number > ERRNO_MAX)
        return false;
    if (record->flags & RING_AS_ASKED)
        decoded->path = paths_settle(known, path);
    else if (record->flags & RING_UNLINKED)
        decoded->path = without_deleted(path);
    event->op = record->kind == RING_EXEC ? OP_EXEC : OP_READ;
    event->target = decoded->path ? decoded->path : path;
    event->error = record->kind == RING_EXEC ? ENOENT : record->number;
    event->directory = record->flags & RING_DIRECTORY;
    return true;
}

static bool decode_value(const struct ring_value *from, struct cursor *texts,
                         struct report_value *value)
{
    *value = (struct report_value){.type = (enum report_type)from->type, .natural = from->bits};
    if (from->type != REPORT_STRING)
        return from->type < REPORT_TYPES;
    if (from->size > REPORT_TEXT_MAX || from->size >= texts->end - texts->at ||
        texts->at[from->size])
        return false;
    value->text = texts->at;
    value->size = (uint32_t)strlen(value->text);
    value->cut = from->cut;
    texts->at += from->size + 1;
    return true;
}

static bool decode_call(const struct ring_record *record, struct cursor cursor,
                        struct decoded *decoded)
{
    struct trace_event *event = &decoded->event;
    const struct ring_value *values = (const void *)cursor.at;
    size_t size = (record->count + 1U) * sizeof *values;
    if (record->count > REPORT_VALUES_MAX || size > (size_t)(cursor.end - cursor.at))
        return false;
    cursor.at += size;
    event->kind = TRACE_CALL;
    event->op = OP_CALL;
    event->thread = record->number;
    event->values = decoded->values;
    event->value_count = record->count;
    event->target = take_text(&cursor);
    bool sound = event->target && decode_value(&values[0], &cursor, &event->result);
    for (size_t i = 0; sound && i < record->count; i++)
        sound = decode_value(&values[i + 1], &cursor, &decoded->values[i]);
    return sound;
}

bool decode_record(const struct ring_record *record, struct directories *known,
                   struct decoded *decoded)
{
    struct cursor cursor = {(const char *)(record + 1), (const char *)record + record->size};
    decoded->path = NULL;
    decoded->event = (struct trace_event){
        .kind = TRACE_ACCESS,
        .time = record->began,
        .duration = record->duration,
        .pid = record->pid,
        .allowed = true,
    };
    if (record->kind == RING_CALL)
        return decode_call(record, cursor, decoded);
    return (record->kind == RING_READ || record->kind == RING_EXEC) &&
           decode_access(record, cursor, known, decoded);
}
