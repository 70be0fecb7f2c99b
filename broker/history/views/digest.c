/* What a run did, on about one screen, however much that was. */
#include "broker/history/views/digest.h"

#include <inttypes.h>
#include <string.h>

#include "broker/history/views/views.h"
#include "common/scope.h"
#include "common/text.h"

enum {
    ROWS_MAX = 12,
    NAME_WIDTH = 44,
    COMMAND_BYTES = 60,
};

void digest_add_heading(struct digest *digest, const char *heading)
{
    words_style(&digest->text, digest->colour, STYLE_BOLD);
    buffer_add(&digest->text, heading);
    words_style(&digest->text, digest->colour, STYLE_PLAIN);
    buffer_add(&digest->text, "\n");
}

static void add_title(struct digest *digest, const struct trace_ending *ending)
{
    const struct totals *totals = digest->totals;
    struct buffer *text = &digest->text;
    buffer_add(text, "postern: ");
    words_command(text, (char *const[]){digest->run->command[0], NULL}, COMMAND_BYTES);
    buffer_add(text, " ");
    words_ending(text, ending->status, ending->signal, ending->timed_out);
    buffer_add(text, " after ");
    words_duration(text, ending->time);
    buffer_format(text, "; %" PRIu64 " %s, %" PRIu64 " %s%s", totals->started,
                  words_plural(totals->started, "process", "processes"), totals->event_count,
                  digest->filtered ? "matching " : "",
                  words_plural(totals->event_count, "event", "events"));
    if (totals->denied > totals->observed)
        buffer_format(text, ", %" PRIu64 " denied", totals->denied - totals->observed);
    if (totals->observed)
        buffer_format(text, ", %" PRIu64 " let through by --observe", totals->observed);
    buffer_add(text, "\n");
}

static void add_count(struct buffer *out, uint64_t count, const char *one, const char *several)
{
    if (count)
        buffer_format(out, "%s%" PRIu64 " %s", out->length ? ", " : "", count,
                      words_plural(count, one, several));
}

static void describe(const struct digest *digest, const struct target_total *target,
                     struct buffer *out)
{
    bool is_call = target->counts[OP_CALL];
    const char *verdict = digest->run->observing && !is_call ? "against the policy" : "denied";
    buffer_add(out, "");
    add_count(out, target->counts[OP_CALL], "call", "calls");
    add_count(out, target->counts[OP_LOOKUP], "lookup", "lookups");
    add_count(out, target->counts[OP_CONNECT], "connect", "connects");
    add_count(out, target->counts[OP_LISTEN], "listen", "listens");
    add_count(out, is_call ? 0 : target->failed, "failed", "failed");
    add_count(out, target->denied, verdict, verdict);
    if (is_call && !target->denied) {
        buffer_add(out, " in ");
        words_duration(out, target->duration);
    }
}

static void add_row(struct digest *digest, const struct target_total *target, const char *name,
                    size_t width)
{
    AUTO_BUFFER struct buffer remark = {0};
    describe(digest, target, &remark);
    buffer_format(&digest->text, "  %s%*s  ", name, text_padding(name, width), "");
    words_style(&digest->text, digest->colour, target->denied ? STYLE_ALARM : STYLE_FAINT);
    buffer_add(&digest->text, remark.bytes);
    if (target->user_count)
        buffer_format(&digest->text, " (%s)", digest->totals->processes[target->users[0]]->program);
    words_style(&digest->text, digest->colour, STYLE_PLAIN);
    buffer_add(&digest->text, "\n");
}

/* A name that was then connected to has that row, and libc tries sockets that are not there. */
static bool needs_no_row(const struct table *table, const struct target_total *target)
{
    if (target->name[0] == '/' && !target->denied && !target->counts[OP_LISTEN] &&
        target->failed == target->counts[OP_CONNECT])
        return true;
    size_t length = strlen(target->name);
    for (size_t i = 0; target->counts[OP_LOOKUP] && i < table->count; i++) {
        const struct target_total *other = table->records[i];
        if (strncmp(other->name, target->name, length) == 0 && other->name[length] == ':')
            return true;
    }
    return false;
}

static void add_table(struct digest *digest, const char *heading, const struct table *table)
{
    AUTO_STRINGS struct strings names = {0};
    const struct target_total *rows[ROWS_MAX];
    size_t count = 0;
    size_t width = 0;
    size_t left_out = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (needs_no_row(table, table->records[i]))
            continue;
        if (count == ROWS_MAX) {
            left_out++;
            continue;
        }
        struct buffer name = {0};
        rows[count] = table->records[i];
        words_path(&name, rows[count++]->name, digest->run);
        width = text_widen(width, name.bytes, NAME_WIDTH);
        strings_add(&names, buffer_take(&name));
    }
    if (count)
        digest_add_heading(digest, heading);
    for (size_t i = 0; i < count; i++)
        add_row(digest, rows[i], names.items[i], width);
    if (left_out)
        buffer_format(&digest->text, "  and %zu more\n", left_out);
}

static void add_shortfalls(struct digest *digest)
{
    AUTO_STRINGS struct strings sentences = {0};
    totals_list_shortfalls(digest->totals, &sentences);
    for (size_t i = 0; i < sentences.count; i++)
        buffer_format(&digest->text, "in this digest, %s\n", sentences.items[i]);
}

static void digest_end(void *state, const struct trace_ending *ending)
{
    struct digest *digest = state;
    if (digest->totals->started) {
        add_title(digest, ending);
        digest_add_processes(digest);
        digest_add_files(digest);
        add_table(digest, "hosts contacted", &digest->totals->hosts);
        add_table(digest, "calls", &digest->totals->calls);
        add_shortfalls(digest);
    }
    words_send(&digest->text, digest->out);
    buffer_release(&digest->text);
    totals_free(digest->totals);
    free(digest);
}

static void digest_event(void *state, const struct trace_event *event)
{
    totals_add(((struct digest *)state)->totals, event);
}

static void *digest_begin(FILE *out, const struct trace_run *run, const void *context)
{
    const struct view_settings *settings = context;
    struct digest *digest = memory_new(sizeof *digest);
    *digest = (struct digest){.out = out,
                              .run = run,
                              .colour = settings->colour,
                              .filtered = settings->filtered,
                              .totals = totals_new(true)};
    return digest;
}

const struct trace_view view_digest = {digest_begin, digest_event, digest_end};
