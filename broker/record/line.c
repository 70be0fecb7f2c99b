#include "broker/record/line.h"

#include <inttypes.h>
#include <string.h>

#include "broker/record/wording.h"
#include "common/hex.h"
#include "common/scope.h"
#include "common/unicode.h"

static void add_escape(struct buffer *line, uint32_t code)
{
    if (code <= 0xffff) {
        buffer_format(line, "\\u%04x", code);
        return;
    }
    code -= 0x10000;
    buffer_format(line, "\\u%04x\\u%04x", 0xd800 + (code >> 10), 0xdc00 + (code & 0x3ff));
}

static void add_character(struct buffer *line, const char *text, struct character character,
                          bool inert)
{
    if (*text == '"' || *text == '\\')
        buffer_format(line, "\\%c", *text);
    else if (inert && !character.valid)
        buffer_format(line, "\\\\x%02x", character.code);
    else if (unicode_is_printable(character) && !(inert && *text == '<'))
        buffer_add_bytes(line, text, character.size);
    else
        add_escape(line, character.valid ? character.code : 0xfffd);
}

static size_t plain_length(const char *text)
{
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~' && text[length] != '"' &&
           text[length] != '\\' && text[length] != '<')
        length++;
    return length;
}

bool line_add_quoted(struct buffer *line, const char *text, bool inert)
{
    bool exact = true;
    buffer_add(line, "\"");
    for (;;) {
        size_t plain = plain_length(text);
        buffer_add_bytes(line, text, plain);
        text += plain;
        if (!*text)
            break;
        struct character character = unicode_read(text);
        add_character(line, text, character, inert);
        exact = exact && character.valid;
        text += character.size;
    }
    buffer_add(line, "\"");
    return exact;
}

static void add_hex(struct buffer *line, const char *text)
{
    AUTO_FREE char *digits = hex_encode(text, strlen(text));
    buffer_format(line, "\"%s\"", digits);
}

static inline void add_key(struct buffer *line, const char *name, const char *suffix)
{
    buffer_add(line, ",\"");
    buffer_add(line, name);
    buffer_add(line, suffix);
    buffer_add(line, "\":");
}

void line_add_text(struct buffer *line, const char *name, const char *text)
{
    add_key(line, name, "");
    text = text ? text : "";
    if (line_add_quoted(line, text, false))
        return;
    add_key(line, name, "_hex");
    add_hex(line, text);
}

static bool add_list(struct buffer *line, char *const *items, bool in_hex)
{
    bool exact = true;
    buffer_add(line, "[");
    for (size_t i = 0; items[i]; i++) {
        buffer_add(line, i ? "," : "");
        if (in_hex)
            add_hex(line, items[i]);
        else
            exact &= line_add_quoted(line, items[i], false);
    }
    buffer_add(line, "]");
    return exact;
}

void line_add_texts(struct buffer *line, const char *name, char *const *items)
{
    add_key(line, name, "");
    if (add_list(line, items, false))
        return;
    add_key(line, name, "_hex");
    add_list(line, items, true);
}

static void add_digits(struct buffer *line, uint64_t number)
{
    char digits[20];
    size_t count = 0;
    for (; number || !count; number /= 10)
        digits[sizeof digits - ++count] = (char)('0' + number % 10);
    buffer_add_bytes(line, digits + sizeof digits - count, count);
}

void line_add_number(struct buffer *line, const char *name, int64_t number)
{
    add_key(line, name, "");
    buffer_add(line, number < 0 ? "-" : "");
    add_digits(line, (uint64_t)imaxabs(number));
}

void line_add_boolean(struct buffer *line, const char *name, bool value)
{
    add_key(line, name, "");
    buffer_add(line, value ? "true" : "false");
}

struct timespec line_now(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

/* A second's worth of lines differ only in the last digits. */
struct line_time line_time_of(struct timespec moment)
{
    static _Thread_local struct line_time time;
    static _Thread_local time_t second;
    if (!time.text[0] || second != moment.tv_sec) {
        struct tm utc = {0};
        gmtime_r(&moment.tv_sec, &utc);
        (void)strftime(time.text, sizeof time.text, "%Y-%m-%dT%H:%M:%S.000000Z", &utc);
        second = moment.tv_sec;
    }
    char *digit = strchr(time.text, 'Z');
    for (long rest = moment.tv_nsec / 1000; *--digit != '.'; rest /= 10)
        *digit = (char)('0' + rest % 10);
    return time;
}

static void begin(struct buffer *line, const struct line_source *source, struct timespec now)
{
    line->length = 0;
    buffer_add(line, "{\"time\":\"");
    buffer_add(line, line_time_of(now).text);
    buffer_add(line, "\"");
    line_add_text(line, "run", source->run);
    if (source->role)
        line_add_text(line, "role", source->role);
    if (source->trace_id[0]) {
        line_add_text(line, "trace_id", source->trace_id);
        line_add_text(line, "span_id", source->span_id);
    }
}

/* Moves past a field of lower-case hexadecimal digits, and returns it. */
static const char *take_hex(const char **text, size_t digits, bool last)
{
    const char *field = *text;
    if (!field || strspn(field, "0123456789abcdef") != digits ||
        (field[digits] != '-' && (field[digits] || !last)))
        return *text = NULL;
    *text += digits + !last;
    return field;
}

void line_source_trace(struct line_source *source, const char *traceparent)
{
    const size_t trace_digits = sizeof source->trace_id - 1;
    const size_t span_digits = sizeof source->span_id - 1;
    const char *rest = traceparent;
    const char *version = take_hex(&rest, 2, false);
    const char *trace = take_hex(&rest, trace_digits, false);
    const char *span = take_hex(&rest, span_digits, false);
    /* Later versions may have more fields. */
    if (!take_hex(&rest, 2, true) || strncmp(version, "ff", 2) == 0 ||
        (*rest && strncmp(version, "00", 2) == 0) || strspn(trace, "0") == trace_digits ||
        strspn(span, "0") == span_digits)
        return;
    memcpy(source->trace_id, trace, trace_digits);
    memcpy(source->span_id, span, span_digits);
}

void line_start(struct buffer *line, const struct line_source *source,
                const struct record_options *options, const struct line_copy *copy,
                struct timespec now)
{
    begin(line, source, now);
    line_add_text(line, "event", "start");
    line_add_number(line, "version", LINE_FORMAT_VERSION);
    line_add_texts(line, "command", options->command);
    line_add_text(line, "workspace", options->workspace);
    line_add_boolean(line, "strict", options->strict);
    if (options->unconfined)
        line_add_text(line, "unconfined", options->unconfined);
    if (copy) {
        line_add_text(line, "copy", copy->path);
        line_add_text(line, "copy_after", copy->after);
    }
    buffer_add(line, "}\n");
}

void line_event(struct buffer *line, const struct line_source *source, const struct event *event,
                struct timespec now)
{
    bool allowed = event->verdict.allowed;
    begin(line, source, now);
    line_add_number(line, "pid", event->pid);
    line_add_text(line, "program", event->program);
    line_add_text(line, "op", wording_op(event->op));
    line_add_text(line, "target", event->target);
    line_add_text(line, "verdict", allowed ? "allow" : "deny");
    line_add_text(line, "rule", event->verdict.rule);
    AUTO_FREE char *allow =
        allowed ? NULL : source->advice(event->verdict.remedy, event->allow_value, NULL);
    if (allow)
        line_add_text(line, "allow", allow);
    if (!allowed && event->owner)
        line_add_text(line, "owner", event->owner);
    if (!allowed && event->verdict.harmless)
        line_add_boolean(line, "harmless", true);
    buffer_add(line, "}\n");
}

void line_end(struct buffer *line, const struct line_source *source,
              const struct record_ending *ending, const struct line_counts *counts,
              struct timespec now)
{
    begin(line, source, now);
    line_add_text(line, "event", "end");
    line_add_number(line, "status", ending->status);
    line_add_number(line, "signal", ending->signal);
    line_add_boolean(line, "timed_out", ending->timed_out);
    if (ending->limit)
        line_add_text(line, "limit", ending->limit);
    if (ending->failed_on_denial)
        line_add_boolean(line, "failed_on_denial", true);
    line_add_number(line, "leftovers", ending->leftovers);
    buffer_format(line,
                  ",\"counts\":{\"allowed\":%" PRIu64 ",\"denied\":%" PRIu64
                  ",\"harmless\":%" PRIu64 ",\"omitted\":%" PRIu64 ",\"lost\":%" PRIu64 "}}\n",
                  counts->allowed, counts->denied, counts->harmless, counts->omitted, counts->lost);
}
