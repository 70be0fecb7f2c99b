#include "broker/record/reader.h"

#include <jansson.h>
#include <string.h>

#include "broker/record/store.h"
#include "common/scope.h"

bool reader_open(struct reader *reader, const char *state, const char *run, struct failure *failure)
{
    reader->id = store_find(state, run, failure);
    if (!reader->id)
        return false;
    AUTO_FREE char *path = store_path(state, reader->id);
    reader->file = fopen(path, "re");
    if (!reader->file)
        return failure_set(failure, "cannot read %s: %s", path, strerror(errno));
    reader->live = store_is_live(fileno(reader->file));
    return true;
}

/* NULL unless `hex` is whole bytes in hexadecimal. */
static char *decode_hex(const char *hex)
{
    size_t length = strlen(hex);
    if (length % 2 || strspn(hex, "0123456789abcdef") != length)
        return NULL;
    char *bytes = memory_new(length / 2 + 1);
    for (size_t i = 0; i < length; i += 2) {
        const char pair[] = {hex[i], hex[i + 1], '\0'};
        bytes[i / 2] = (char)strtol(pair, NULL, 16);
    }
    return bytes;
}

static char *original_bytes(const json_t *text, const json_t *hex)
{
    char *bytes = json_is_string(hex) ? decode_hex(json_string_value(hex)) : NULL;
    return bytes ? bytes : memory_copy(json_is_string(text) ? json_string_value(text) : "");
}

static const char *text_field(struct reader *reader, const json_t *object, const char *name)
{
    AUTO_FREE char *hex_name = memory_format("%s_hex", name);
    char *bytes = original_bytes(json_object_get(object, name), json_object_get(object, hex_name));
    strings_add(&reader->texts, bytes);
    return bytes;
}

static long long number_field(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

static bool boolean_field(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

static void read_start(struct reader *reader, const json_t *object)
{
    struct entry *entry = &reader->entry;
    const json_t *words = json_object_get(object, "command");
    const json_t *hex = json_object_get(object, "command_hex");
    entry->kind = ENTRY_START;
    for (size_t i = 0; i < json_array_size(words); i++)
        strings_add(&entry->command,
                    original_bytes(json_array_get(words, i), json_array_get(hex, i)));
    entry->workspace = text_field(reader, object, "workspace");
    entry->strict = boolean_field(object, "strict");
}

static void read_decision(struct reader *reader, const json_t *object)
{
    struct entry *entry = &reader->entry;
    entry->kind = ENTRY_DECISION;
    entry->pid = number_field(object, "pid");
    entry->program = text_field(reader, object, "program");
    entry->op = text_field(reader, object, "op");
    entry->target = text_field(reader, object, "target");
    entry->verdict = text_field(reader, object, "verdict");
    entry->rule = text_field(reader, object, "rule");
    entry->allow = text_field(reader, object, "allow");
    entry->harmless = boolean_field(object, "harmless");
}

static void read_end(struct entry *entry, const json_t *object)
{
    const json_t *counts = json_object_get(object, "counts");
    entry->kind = ENTRY_END;
    entry->ending = (struct record_ending){
        .status = (int)number_field(object, "status"),
        .signal = (int)number_field(object, "signal"),
        .timed_out = boolean_field(object, "timed_out"),
        .leftovers = (unsigned)number_field(object, "leftovers"),
    };
    entry->counts = (struct line_counts){
        .allowed = (uint64_t)number_field(counts, "allowed"),
        .denied = (uint64_t)number_field(counts, "denied"),
        .harmless = (uint64_t)number_field(counts, "harmless"),
        .omitted = (uint64_t)number_field(counts, "omitted"),
        .lost = (uint64_t)number_field(counts, "lost"),
    };
}

static void read_object(struct reader *reader, const json_t *object)
{
    const char *event = text_field(reader, object, "event");
    reader->entry.time = text_field(reader, object, "time");
    if (json_object_get(object, "op"))
        read_decision(reader, object);
    else if (strcmp(event, "start") == 0)
        read_start(reader, object);
    else if (strcmp(event, "end") == 0)
        read_end(&reader->entry, object);
    else
        reader->entry.kind = ENTRY_UNKNOWN;
}

static void reset_entry(struct reader *reader, size_t number)
{
    strings_clear(&reader->texts);
    strings_clear(&reader->entry.command);
    reader->entry = (struct entry){
        .kind = ENTRY_DAMAGED,
        .number = number,
        .line = "",
        .time = "",
        .workspace = "",
        .program = "",
        .op = "",
        .target = "",
        .verdict = "",
        .rule = "",
        .allow = "",
    };
}

const struct entry *reader_next(struct reader *reader)
{
    ssize_t length = getline(&reader->line, &reader->capacity, reader->file);
    if (length <= 0) {
        reader->error = feof(reader->file) ? 0 : errno;
        return NULL;
    }
    if (reader->line[length - 1] == '\n')
        reader->line[--length] = '\0';
    else if (reader->live)
        return NULL; /* it is being written */

    reset_entry(reader, reader->entry.number + 1);
    reader->entry.line = reader->line;
    json_auto_t *object = json_loadb(reader->line, (size_t)length, 0, NULL);
    if (json_is_object(object))
        read_object(reader, object);
    return &reader->entry;
}

void reader_rewind(struct reader *reader)
{
    clearerr(reader->file);
    (void)fseek(reader->file, 0, SEEK_SET);
    reset_entry(reader, 0);
}

void reader_close(struct reader *reader)
{
    reset_entry(reader, 0);
    scope_fclose(&reader->file);
    free(reader->line);
    free(reader->id);
    *reader = (struct reader){0};
}
