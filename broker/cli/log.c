/* postern log: what a run did, from its stored log. */
#include <inttypes.h>
#include <string.h>

#include "broker/cli/cli.h"
#include "broker/record/reader.h"
#include "broker/record/text.h"
#include "broker/record/wording.h"
#include "broker/run/state.h"
#include "common/scope.h"

enum {
    MEASURED_LINES = 2000, /* columns are sized on these, so a long log starts printing at once */
    ALIGNED_WIDTH_MAX = 60,
};

struct layout {
    const char *home;
    size_t program_width;
    size_t target_width;
};

static void widen(size_t *column, const char *text)
{
    size_t width = text_width(text);
    if (width > *column && width <= ALIGNED_WIDTH_MAX)
        *column = width;
}

static char *program_cell(const struct entry *entry)
{
    AUTO_FREE char *program = text_printable(entry->program);
    return memory_format("%s[%lld]", program, entry->pid);
}

static struct layout measure(struct reader *reader, const char *home)
{
    struct layout layout = {.home = home};
    for (const struct entry *entry;
         (entry = reader_next(reader)) && entry->number <= MEASURED_LINES;) {
        if (entry->kind != ENTRY_DECISION)
            continue;
        AUTO_FREE char *program = program_cell(entry);
        AUTO_FREE char *target = text_path(entry->target, home);
        widen(&layout.program_width, program);
        widen(&layout.target_width, target);
    }
    reader_rewind(reader);
    return layout;
}

static void print_start(const struct entry *entry, const struct layout *layout)
{
    AUTO_FREE char *time = text_printable(entry->time);
    AUTO_FREE char *workspace = text_path(entry->workspace, layout->home);
    printf("started    %s\ncommand   ", time);
    for (size_t i = 0; i < entry->command.count; i++) {
        AUTO_FREE char *word = text_shell_word(entry->command.items[i]);
        printf(" %s", word);
    }
    printf("\nworkspace  %s%s\n", workspace, entry->strict ? " (strict run)" : "");
}

/* To the millisecond. */
static char *time_of_day(const char *time)
{
    const char *separator = strchr(time, 'T');
    AUTO_FREE char *clock =
        memory_copy_part(separator ? separator + 1 : "", strlen("00:00:00.000"));
    return text_printable(clock);
}

static void print_cell(const char *text, size_t width)
{
    AUTO_FREE char *shown = text_printable(text);
    printf("  %s%*s", shown, text_padding(shown, width), "");
}

static void print_decision(const struct entry *entry, const struct layout *layout)
{
    AUTO_FREE char *time = time_of_day(entry->time);
    AUTO_FREE char *program = program_cell(entry);
    AUTO_FREE char *target = text_path(entry->target, layout->home);
    AUTO_FREE char *allow = text_printable(entry->allow);
    print_cell(time, 0);
    print_cell(entry->verdict, strlen("allow"));
    print_cell(entry->op, strlen("connect"));
    print_cell(program, layout->program_width);
    print_cell(target, layout->target_width);
    print_cell(entry->rule, 0);
    printf("%s%s%s\n", entry->harmless ? " (harmless)" : "", *allow ? "; allow: " : "", allow);
}

static void print_note(uint64_t count, const char *noun, const char *what)
{
    if (count)
        printf("note       %" PRIu64 " %s%s %s\n", count, noun, count == 1 ? " was" : "s were",
               what);
}

static void print_end(const struct entry *entry)
{
    const struct line_counts *counts = &entry->counts;
    AUTO_FREE char *ending = wording_ending(&entry->ending);
    printf("result     %s; %" PRIu64 " allowed, %" PRIu64 " denied", ending, counts->allowed,
           counts->denied);
    if (counts->harmless)
        printf(" (%" PRIu64 " harmless)", counts->harmless);
    printf("\n");
    if (entry->ending.leftovers) {
        AUTO_FREE char *leftovers = wording_leftovers(entry->ending.leftovers);
        printf("note       %s\n", leftovers);
    }
    print_note(counts->omitted, "event",
               "left out at this log's size limit; --log FILE keeps them all");
    print_note(counts->lost, "line", "lost to a write error");
}

static void report_damage(const struct reader *reader, const struct entry *entry)
{
    (void)fflush(stdout);
    (void)fprintf(stderr, "postern: line %zu of run %s is damaged; skipped\n", entry->number,
                  reader->id);
}

static void print_text(struct reader *reader)
{
    AUTO_FREE char *home = state_home();
    AUTO_FREE char *real_home = home ? realpath(home, NULL) : NULL;
    struct layout layout = measure(reader, real_home);
    bool ended = false;
    printf("run        %s\n", reader->id);
    for (const struct entry *entry; !ferror(stdout) && (entry = reader_next(reader));) {
        if (entry->kind == ENTRY_DAMAGED)
            report_damage(reader, entry);
        else if (entry->kind == ENTRY_START)
            print_start(entry, &layout);
        else if (entry->kind == ENTRY_DECISION)
            print_decision(entry, &layout);
        else if (entry->kind == ENTRY_END)
            print_end(entry);
        ended = ended || entry->kind == ENTRY_END;
    }
    if (!ended)
        printf("result     %s\n", reader->live ? "still running" : "unknown: the log has no end");
}

static void print_json(struct reader *reader)
{
    for (const struct entry *entry; !ferror(stdout) && (entry = reader_next(reader));) {
        if (entry->kind == ENTRY_DAMAGED)
            report_damage(reader, entry);
        else
            printf("%s\n", entry->line);
    }
}

static int show(const char *run, bool json)
{
    struct failure failure;
    AUTO_FREE char *state = state_directory(&failure);
    AUTO_READER struct reader reader = {0};
    if (!state || !reader_open(&reader, state, run, &failure))
        return cli_refuse("%s", failure.message);
    if (json)
        print_json(&reader);
    else
        print_text(&reader);
    if (reader.error)
        return cli_refuse("cannot read the log of run %s: %s", reader.id, strerror(reader.error));
    return cli_finish(0);
}

static int log_main(int argc, char **argv)
{
    const char *run = NULL;
    bool json = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return cli_help(&cli_log);
        if (strcmp(argv[i], "--json") == 0)
            json = true;
        else if (argv[i][0] == '-')
            return cli_refuse("unknown option '%s'; see postern log --help", argv[i]);
        else if (run)
            return cli_refuse("log shows one run, but got '%s' and '%s'", run, argv[i]);
        else
            run = argv[i];
    }
    return show(run, json);
}

const struct subcommand cli_log = {
    .name = "log",
    .purpose = "show what a run did, and what it was denied",
    .help =
        "usage: postern log [RUN] [--json]\n"
        "\n"
        "Shows each decision of a run, with its program and rule. RUN is a run's id, or enough\n"
        "of its start to tell it from the others; the default is the run that started last.\n"
        "Inside a run, $POSTERN_RUN holds its id. Times and ids are in UTC.\n"
        "\n"
        "options:\n"
        "      --json  print the stored events, one JSON object a line\n"
        "  -h, --help  show this help\n"
        "\n"
        "examples:\n"
        "  postern log\n"
        "  postern log 20260314-0926\n"
        "  postern log --json | jq -r 'select(.verdict == \"deny\") | .target'\n",
    .main = log_main,
};
