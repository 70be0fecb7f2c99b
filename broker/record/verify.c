/* A break in the chain ends the check. A torn line, or a run without an end, does not: a crash
 * leaves those too, and what later runs added is still worth checking. */
#include "broker/record/verify.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "broker/record/store.h"
#include "common/scope.h"

struct walk {
    struct reader *reader;
    struct verification *result;
    const char *state;
    const char *anchor;  /* until it is met */
    struct strings open; /* runs that have started and not ended */
    size_t torn;         /* the first torn line since the last one in order, or 0 */
    bool unchained;
};

static void note(struct verification *result, size_t line, const char *kind, char *message)
{
    if (result->count < VERIFY_PROBLEMS_MAX || result->broken) {
        result->problems[result->count++] = (struct verify_problem){line, kind, message};
        return;
    }
    result->unlisted++;
    free(message);
}

static void note_break(struct walk *walk, size_t line, const char *kind, const char *message)
{
    walk->result->broken = true;
    note(walk->result, line, kind, memory_copy(message));
}

/* Whether the line that should have come next is further on. */
static bool successor_comes_later(struct walk *walk)
{
    struct chain_link link;
    for (const struct entry *entry; (entry = reader_next(walk->reader));)
        if (chain_inspect(entry->line, entry->length, &link) == CHAIN_SOUND &&
            chain_same(&link.previous, &walk->result->head))
            return true;
    return false;
}

static void explain_break(struct walk *walk, size_t line, const struct chain_link *link)
{
    struct chain_hash origin = chain_origin();
    if (chain_same(&link->own, &walk->result->head))
        note_break(walk, line, "added", "it repeats the line before");
    else if (successor_comes_later(walk))
        note_break(walk, line, "reordered", "it is out of order");
    else if (chain_same(&link->previous, &origin))
        note_break(walk, line, "added", "it starts another chain");
    else if (walk->torn)
        note_break(walk, walk->torn, "edited", "it was edited: the chain needs a whole line here");
    else
        note_break(walk, line, "removed", "what came before it was removed or replaced");
}

static void close_run(struct walk *walk, const char *run)
{
    struct strings *open = &walk->open;
    for (size_t i = 0; i < open->count; i++) {
        if (strcmp(open->items[i], run) == 0) {
            scope_replace(&open->items[i], open->items[open->count - 1]);
            open->items[--open->count] = NULL;
            return;
        }
    }
}

static void accept_line(struct walk *walk, const struct entry *entry, const struct chain_link *link)
{
    struct verification *result = walk->result;
    result->lines++;
    result->head = link->own;
    walk->torn = 0;
    if (walk->anchor && strcmp(walk->anchor, link->own.hex) == 0)
        walk->anchor = NULL;
    if (entry->kind == ENTRY_START)
        strings_add(&walk->open, memory_copy(entry->run));
    if (entry->kind == ENTRY_END)
        close_run(walk, entry->run);
    result->omitted += entry->counts.omitted;
    if (entry->counts.lost)
        note(result, entry->number, "lost",
             memory_format("run %s could not write %" PRIu64 " of its lines", entry->run,
                           entry->counts.lost));
    if (!entry->terminated)
        note(result, entry->number, "torn", memory_copy("its newline is missing"));
}

static void check_unsealed(struct walk *walk, const struct entry *entry)
{
    if (entry->kind == ENTRY_DAMAGED) {
        walk->torn = walk->torn ? walk->torn : entry->number;
        note(walk->result, entry->number, "torn",
             memory_copy("it is not a whole line: it was cut, or a write failed"));
    } else if (walk->result->lines) {
        note_break(walk, entry->number, "edited", "it has no seal: it was edited or added");
    } else if (!walk->unchained) {
        walk->unchained = true;
        note(walk->result, entry->number, "unchained",
             memory_copy("the log begins without a chain, so that part cannot be checked"));
    }
}

/* Returns whether there were any lines left. */
static bool check_lines(struct walk *walk)
{
    bool any = false;
    for (const struct entry *entry; !walk->result->broken && (entry = reader_next(walk->reader));) {
        struct chain_link link;
        enum chain_seal seal = chain_inspect(entry->line, entry->length, &link);
        any = true;
        if (seal == CHAIN_UNSEALED)
            check_unsealed(walk, entry);
        else if (seal == CHAIN_ALTERED)
            note_break(walk, entry->number, "edited", "it was edited");
        else if (walk->reader->id && strcmp(entry->run, walk->reader->id) != 0)
            note_break(walk, entry->number, "added", "it belongs to another run");
        else if (chain_same(&link.previous, &walk->result->head))
            accept_line(walk, entry, &link);
        else
            explain_break(walk, entry->number, &link);
    }
    return any;
}

static bool is_live(const struct walk *walk, const char *run)
{
    if (walk->reader->id)
        return walk->reader->live;
    if (!walk->state || !store_is_id(run))
        return false;
    AUTO_FREE char *path = store_path(walk->state, run);
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && store_is_live(fd);
}

/* A file that is cut between two runs looks whole, but the next run's stored log says which line it
 * came after. */
static void find_continuation(const struct walk *walk, struct strings *missing)
{
    AUTO_FREE char *path = walk->reader->id ? NULL : realpath(walk->reader->path, NULL);
    AUTO_STRINGS struct strings ids = {0};
    struct failure ignored;
    if (!path || !walk->state || !store_list(walk->state, &ids, &ignored))
        return;
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_READER struct reader stored = {0};
        const struct entry *start = reader_open_id(&stored, walk->state, ids.items[i], &ignored)
                                        ? reader_next(&stored)
                                        : NULL;
        if (start && strcmp(start->copy, path) == 0 &&
            strcmp(start->copy_after, walk->result->head.hex) == 0)
            strings_add(missing, memory_format("the end was cut: run %s came next", stored.id));
    }
}

static void find_missing_ends(const struct walk *walk, struct strings *missing)
{
    walk->result->live_runs = 0;
    for (size_t i = 0; i < walk->open.count; i++) {
        if (is_live(walk, walk->open.items[i]))
            walk->result->live_runs++;
        else
            strings_add(missing,
                        memory_format("run %s has no end line: the end was cut, or postern was "
                                      "killed or could not write it",
                                      walk->open.items[i]));
    }
    find_continuation(walk, missing);
}

/* A run may start or end while the stored logs are consulted, and has then added lines. */
static void check_end(struct walk *walk)
{
    AUTO_STRINGS struct strings missing = {0};
    do {
        strings_clear(&missing);
        find_missing_ends(walk, &missing);
    } while (missing.count && check_lines(walk));
    size_t end = walk->reader->entry.number;
    for (size_t i = 0; !walk->result->broken && i < missing.count; i++)
        note(walk->result, end, "cut", memory_copy(missing.items[i]));
    if (!end && !walk->reader->live)
        note(walk->result, 0, "cut", memory_copy("the log is empty"));
    if (walk->anchor && !walk->result->broken)
        note(walk->result, end, "anchor",
             memory_copy("no line has the anchor's hash: the log was cut, or written anew"));
}

void verify_log(struct reader *reader, const char *state, const char *anchor,
                struct verification *result)
{
    struct walk walk = {.reader = reader, .result = result, .state = state, .anchor = anchor};
    result->head = chain_origin();
    check_lines(&walk);
    if (!result->broken)
        check_end(&walk);
    strings_clear(&walk.open);
}

void verify_release(struct verification *result)
{
    for (size_t i = 0; i < result->count; i++)
        free(result->problems[i].message);
    result->count = 0;
}
