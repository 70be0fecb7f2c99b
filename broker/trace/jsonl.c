/* A trace as JSON Lines. The lines are a log's, with more fields; postern-formats(5) lists them. */
#include "broker/trace/trace.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "broker/record/line.h"
#include "broker/record/wording.h"
#include "common/scope.h"

enum {
    BILLION = 1000000000
};

struct lines {
    FILE *out;
    const struct trace_run *run;
    struct buffer line;
    uint64_t events;
    uint64_t gaps;
};

static void open_line(struct lines *lines, uint64_t time)
{
    time += (uint64_t)lines->run->began.tv_nsec;
    struct timespec moment = {lines->run->began.tv_sec + (time_t)(time / BILLION),
                              (long)(time % BILLION)};
    lines->line.length = 0;
    buffer_add(&lines->line, "{\"time\":\"");
    buffer_add(&lines->line, line_time_of(moment).text);
    buffer_add(&lines->line, "\"");
    line_add_text(&lines->line, "run", lines->run->id);
}

static void close_line(struct lines *lines)
{
    buffer_add(&lines->line, "}\n");
    (void)fwrite(lines->line.bytes, 1, lines->line.length, lines->out);
}

static void *begin(FILE *out, const struct trace_run *run, const void *settings)
{
    (void)settings;
    struct lines *lines = memory_new(sizeof *lines);
    *lines = (struct lines){.out = out, .run = run};
    open_line(lines, 0);
    line_add_text(&lines->line, "event", "start");
    line_add_number(&lines->line, "version", LINE_FORMAT_VERSION);
    line_add_texts(&lines->line, "command", run->command);
    line_add_text(&lines->line, "workspace", run->shown_workspace);
    line_add_boolean(&lines->line, "observing", run->observing);
    close_line(lines);
    return lines;
}

static void add_verdict(struct buffer *line, const struct trace_event *event)
{
    buffer_add(line, event->allowed ? ",\"verdict\":\"allow\"" : ",\"verdict\":\"deny\"");
    line_add_text(line, "rule", event->rule);
    if (event->allowed)
        return;
    AUTO_FREE char *allow = wording_allow(event->remedy, event->allow_value, NULL);
    if (allow)
        line_add_text(line, "allow", allow);
    if (event->observed)
        line_add_boolean(line, "observed", true);
    if (event->harmless)
        line_add_boolean(line, "harmless", true);
}

static void add_access(struct buffer *line, const struct trace_event *event)
{
    const char *name = event->error ? strerrorname_np(event->error) : "ok";
    if (event->op == OP_WRITE)
        line_add_text(line, "change", trace_write_name(event->write));
    if (event->other)
        line_add_text(line, "other", event->other);
    if (event->directory)
        line_add_boolean(line, "directory", true);
    if (event->arguments)
        line_add_texts(line, "args", event->arguments);
    line_add_text(line, "result", name ? name : "unknown");
}

/* JSON has no number for a pointer's full range, an infinity or a NaN, so those are strings. */
static void add_value(struct buffer *line, const struct report_value *value)
{
    if (value->type == REPORT_STRING)
        line_add_quoted(line, value->text, false);
    else if (value->type == REPORT_SIGNED)
        buffer_format(line, "%" PRId64, value->integer);
    else if (value->type == REPORT_UNSIGNED)
        buffer_format(line, "%" PRIu64, value->natural);
    else if (value->type == REPORT_REAL)
        buffer_format(line, isfinite(value->real) ? "%.17g" : "\"%g\"", value->real);
    else if (value->type == REPORT_POINTER && value->natural)
        buffer_format(line, "\"0x%" PRIx64 "\"", value->natural);
    else
        buffer_add(line, "null");
}

static void add_call(struct buffer *line, const struct trace_event *event)
{
    bool cut = event->result.cut;
    line_add_number(line, "thread", event->thread);
    buffer_add(line, ",\"args\":[");
    for (size_t i = 0; i < event->value_count; i++) {
        buffer_add(line, i ? "," : "");
        add_value(line, &event->values[i]);
        cut |= event->values[i].cut;
    }
    buffer_add(line, "],\"result\":");
    add_value(line, &event->result);
    if (cut)
        line_add_boolean(line, "cut", true);
}

static void add_process(struct buffer *line, const struct trace_event *event)
{
    line_add_text(line, "event", event->kind == TRACE_START ? "spawn" : "exit");
    line_add_number(line, "parent", event->parent);
    if (event->kind == TRACE_START || event->status < 0)
        return;
    line_add_number(line, "status", event->status);
    line_add_number(line, "signal", event->signal);
}

static void add_event(struct buffer *line, const struct trace_event *event)
{
    line_add_number(line, "pid", event->pid);
    line_add_text(line, "program", event->program);
    if (event->kind == TRACE_START || event->kind == TRACE_EXIT) {
        add_process(line, event);
    } else {
        line_add_text(line, "op", wording_op(event->op));
        line_add_text(line, "target", event->target);
        add_verdict(line, event);
        (event->kind == TRACE_CALL ? add_call : add_access)(line, event);
    }
    if (event->kind != TRACE_START)
        line_add_number(line, "duration_ns", (int64_t)event->duration);
}

static void on_event(void *state, const struct trace_event *event)
{
    struct lines *lines = state;
    open_line(lines, event->time);
    if (event->kind == TRACE_GAP) {
        line_add_text(&lines->line, "event", "gap");
        line_add_text(&lines->line, "reason", event->target);
    } else {
        add_event(&lines->line, event);
    }
    close_line(lines);
    lines->events += event->kind <= TRACE_CALL;
    lines->gaps += event->kind == TRACE_GAP;
}

static void end(void *state, const struct trace_ending *ending)
{
    AUTO_FREE struct lines *lines = state;
    open_line(lines, ending->time);
    line_add_text(&lines->line, "event", "end");
    line_add_number(&lines->line, "status", ending->status);
    line_add_number(&lines->line, "signal", ending->signal);
    line_add_boolean(&lines->line, "timed_out", ending->timed_out);
    line_add_number(&lines->line, "events", (int64_t)lines->events);
    line_add_number(&lines->line, "gaps", (int64_t)lines->gaps);
    close_line(lines);
    buffer_release(&lines->line);
}

const struct trace_view trace_view_jsonl = {begin, on_event, end};
