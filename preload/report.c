/* What a process of a traced run reports by itself. Records are built in place, in the ring. */
#include "preload/preload.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    PATH_RECORD_MAX = sizeof(struct ring_record) + 2 * (size_t)WIRE_STRING_MAX + 1,
    FUNCTION_NAME_MAX = 1024,
};

_Static_assert(sizeof(struct ring_record) + FUNCTION_NAME_MAX + RING_ALIGNMENT +
                       (REPORT_VALUES_MAX + 1) * (sizeof(struct ring_value) + REPORT_TEXT_MAX + 1) <
                   RING_RECORD_MAX,
               "the largest call must fit a record");

static char *put_bytes(char *out, const char *text, size_t length)
{
    memcpy(out, text, length);
    out[length] = '\0';
    return out + length + 1;
}

static char *put_as_asked(struct ring_record *record, int directory, const char *path)
{
    char *out = (char *)(record + 1);
    size_t length = path[0] == '/' ? 0 : names_of_descriptor(out, directory);
    if (length)
        out[length++] = '/';
    record->flags |= RING_AS_ASKED;
    return put_bytes(out + length, path, strnlen(path, WIRE_STRING_MAX - 1));
}

/* `length` is that of the name, if it is there already. NULL if the kernel gives none. */
static char *put_opened(struct ring_record *record, int fd, size_t length)
{
    char *out = (char *)(record + 1);
    length = length ? length : names_of_descriptor(out, fd);
    struct stat status = {.st_nlink = 1};
    if (!record->flags || (length && out[length - 1] == ')'))
        RAW(fstat, fd, (long)&status);
    record->flags |= S_ISDIR(status.st_mode) ? RING_DIRECTORY : 0;
    record->flags |= status.st_nlink ? 0 : RING_UNLINKED;
    out[length] = '\0';
    return length ? out + length + 1 : NULL;
}

/* With these, the kernel has not shown that the path can be read, or there is none to speak of. */
static bool has_no_path(long result, const char *path)
{
    return result == -EFAULT || result == -EINVAL || result == -EBADF || result == -ENOMEM ||
           result == -ENOSYS || result == -EPERM || !path[0];
}

void report_read(int directory, const char *path, int flags, long result, uint64_t began)
{
    struct ring_draft draft;
    if (has_no_path(result, path) || !ring_begin(&draft, PATH_RECORD_MAX))
        return;
    struct ring_record *record = draft.record;
    record->kind = RING_READ;
    record->flags = flags & O_DIRECTORY ? RING_DIRECTORY : 0;
    record->number = result < 0 ? (int)-result : 0;
    record->began = began;
    record->duration = record->stamp - began;
    size_t length = result >= 0 && (flags & O_NOFOLLOW)
                        ? names_of_entry((char *)(record + 1), directory, path, &draft)
                        : 0;
    const char *end = result < 0 ? NULL : put_opened(record, (int)result, length);
    ring_publish(&draft, end ? end : put_as_asked(record, directory, path));
}

void report_missing_program(const char *path)
{
    struct ring_draft draft;
    if (!path[0] || !ring_begin(&draft, PATH_RECORD_MAX))
        return;
    draft.record->kind = RING_EXEC;
    draft.record->number = ENOENT;
    draft.record->began = draft.record->stamp;
    ring_publish(&draft, put_as_asked(draft.record, AT_FDCWD, path));
}

/* Only its parent is told a process's status, by any kernel before 6.15. */
static void report_exit(int status, void *unused)
{
    (void)unused;
    struct ring_draft draft;
    if (!ring_begin(&draft, sizeof *draft.record))
        return;
    draft.record->kind = RING_EXIT;
    draft.record->number = status & 0xff;
    ring_publish(&draft, (const char *)(draft.record + 1));
}

__attribute__((constructor)) static void start_reporting(void)
{
    typedef int registrar(void (*)(int, void *), void *);
    void *_Atomic cache = NULL;
    registrar *on_exit = ring_find() ? (registrar *)next_symbol("on_exit", &cache) : NULL;
    if (on_exit)
        on_exit(report_exit, NULL);
}

static uint32_t text_size(const struct report_value *value)
{
    if (value->type != REPORT_STRING)
        return 0;
    return value->size < REPORT_TEXT_MAX ? value->size : REPORT_TEXT_MAX;
}

static char *put_value(struct ring_value *to, char *texts, const struct report_value *value)
{
    uint32_t size = text_size(value);
    bool is_string = value->type == REPORT_STRING;
    *to = (struct ring_value){
        .type = (uint16_t)value->type,
        .cut = is_string && (value->cut || size < value->size),
        .size = size,
        .bits = is_string ? 0 : value->natural,
    };
    return is_string ? put_bytes(texts, value->text, size) : texts;
}

EXPORTED void postern_report_call(const struct report_call *call)
{
    size_t count = call->value_count < REPORT_VALUES_MAX ? call->value_count : REPORT_VALUES_MAX;
    size_t name_length = strnlen(call->function, FUNCTION_NAME_MAX - 1);
    size_t most = sizeof(struct ring_record) + (count + 1) * (sizeof(struct ring_value) + 1) +
                  name_length + 1 + text_size(&call->result);
    for (size_t i = 0; i < count; i++)
        most += text_size(&call->values[i]);
    struct ring_draft draft;
    if (!ring_begin(&draft, most))
        return;

    struct ring_record *record = draft.record;
    record->kind = RING_CALL;
    record->count = (uint16_t)count;
    record->number = (int)RAW(gettid, 0);
    record->began = call->began;
    record->duration = call->duration;
    struct ring_value *values = (struct ring_value *)(record + 1);
    char *end = put_bytes((char *)(values + count + 1), call->function, name_length);
    end = put_value(&values[0], end, &call->result);
    for (size_t i = 0; i < count; i++)
        end = put_value(&values[i + 1], end, &call->values[i]);
    ring_publish(&draft, end);
}

EXPORTED const char *postern_report_settings(void)
{
    const struct ring *ring = ring_find();
    return ring && ring->settings[0] ? ring->settings : NULL;
}
