/* The chain of hashes: through damage, failed writes, rotation and shared files. */
#include "test-harness/unit/record_fixture.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "broker/record/sink.h"
#include "broker/record/store.h"
#include "broker/record/verify.h"
#include "common/path.h"
#include "common/scope.h"

/* The problems, as "LINE KIND;" each. */
static char *problems_of(const char *state, const char *path)
{
    struct failure failure;
    AUTO_READER struct reader reader = {0};
    AUTO_VERIFICATION struct verification result = {0};
    assert_true(path ? reader_open_file(&reader, path, &failure)
                     : reader_open(&reader, state, NULL, &failure));
    verify_log(&reader, state, NULL, &result);
    struct buffer text = {0};
    for (size_t i = 0; i < result.count; i++)
        buffer_format(&text, "%zu %s;", result.problems[i].line, result.problems[i].kind);
    return buffer_take(&text);
}

/* Of a log that is held in memory. */
static char *problems_in(const char *text, size_t length)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    AUTO_FD int reader = ends[0];
    assert_int_equal(write(ends[1], text, length), length);
    close(ends[1]);
    AUTO_FREE char *path = memory_format("/dev/fd/%d", reader);
    return problems_of(NULL, path);
}

static char *four_lines(struct fixture *fixture)
{
    fixture_open(fixture);
    fixture_allow(fixture, "/a");
    fixture_deny_write(fixture, "/b");
    free(fixture_finish(fixture));
    AUTO_FREE char *path = fixture_log_path(fixture);
    return fixture_read(path);
}

static off_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_size : -1;
}

static void any_changed_byte_is_found_on_its_line(void **state)
{
    AUTO_FREE char *log = four_lines(*state);
    size_t length = strlen(log);
    fixture_expect(problems_in(log, length), "");
    for (size_t i = 0, line = 1; i < length; line += log[i++] == '\n') {
        log[i] ^= 1;
        AUTO_FREE char *problems = problems_in(log, length);
        log[i] ^= 1;
        assert_int_equal(strtol(problems, NULL, 10), line);
    }
}

static void any_cut_is_found(void **state)
{
    AUTO_FREE char *log = four_lines(*state);
    for (size_t cut = 1; cut <= strlen(log); cut++) {
        AUTO_FREE char *without_end = problems_in(log, strlen(log) - cut);
        AUTO_FREE char *without_start = problems_in(log + cut, strlen(log) - cut);
        assert_true(*without_end && *without_start);
    }
}

static void moved_lines_are_named(void **state)
{
    static const char *const orders[][2] = {
        {"234", "1 removed;"},        {"134", "2 removed;"},
        {"14", "2 removed;"},         {"123", "3 cut;"},
        {"2134", "1 reordered;"},     {"1324", "2 reordered;"},
        {"1243", "3 reordered;"},     {"12234", "3 added;"},
        {"12341234", "5 added;"},     {"12j34", "3 edited;"},
        {"j1234", "1 unchained;"},    {"12t34", "3 torn;"},
        {"1t34", "2 torn;2 edited;"}, {"1t4", "2 torn;2 edited;"},
    };
    AUTO_FREE char *log = four_lines(*state);
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        AUTO_BUFFER struct buffer text = {0};
        for (const char *pick = orders[i][0]; *pick; pick++) {
            const char *line = *pick == 'j'   ? "{\"op\":\"read\"}\n"
                               : *pick == 't' ? "{\"ti\n"
                                              : log;
            for (char number = '1'; *pick <= '4' && number < *pick; number++)
                line = strchr(line, '\n') + 1;
            buffer_add_bytes(&text, line, strcspn(line, "\n") + 1);
        }
        fixture_expect(problems_in(text.bytes, text.length), orders[i][1]);
    }
}

/* The write of a batch stops at each of its bytes in turn. */
static void a_failed_write_never_breaks_the_chain(void **state)
{
    struct fixture *fixture = *state;
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    fixture->options.copy_path = fixture->copy_path;
    for (off_t room = 0; room < 480; room++) {
        (void)unlink(fixture->copy_path);
        fixture_open(fixture);
        struct rlimit tight = {(rlim_t)(size_of(fixture->copy_path) + room), before.rlim_max};
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &tight), 0);
        fixture_allow(fixture, "/a");
        fixture_deny_write(fixture, "/b");
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
        free(fixture_finish(fixture));

        AUTO_FREE char *stored = problems_of(fixture->state, NULL);
        fixture_expect(problems_of(NULL, fixture->copy_path), stored);
        expect_within(stored, " lost;");
        assert_null(strstr(stored, "ed;")); /* edited, removed, reordered, added */
    }
}

static void write_mebibytes(struct fixture *fixture, int count)
{
    AUTO_FREE char *target = memory_format("/%*s", (1 << 18) - 1000, "");
    for (int i = 0; i < 4 * count; i++) {
        fixture_allow(fixture, target);
        record_flush(fixture->record);
    }
}

static void the_chain_goes_on_through_rotation(void **state)
{
    struct fixture *fixture = *state;
    fixture_open(fixture);
    write_mebibytes(fixture, 18);
    AUTO_FREE char *first = fixture_log_path(fixture);
    AUTO_FREE char *second = store_part_path(first, 1);
    AUTO_FREE char *third = store_part_path(first, 2);
    AUTO_FREE char *unused = store_part_path(first, 3);
    fixture_expect(problems_of(fixture->state, NULL), ""); /* only a live run needs no end */
    free(fixture_finish(fixture));
    record_free(scope_take(&fixture->record));
    assert_in_range(size_of(first), 7 << 20, 8 << 20);
    assert_in_range(size_of(second), 7 << 20, 8 << 20);
    assert_int_equal(size_of(unused), -1);
    fixture_expect(problems_of(fixture->state, NULL), "");
    fixture_expect(problems_of(NULL, first), "");

    assert_int_equal(rename(third, fixture->copy_path), 0);
    fixture_expect(problems_of(fixture->state, NULL), "65 cut;");
    assert_int_equal(rename(fixture->copy_path, third), 0);
    assert_int_equal(unlink(second), 0);
    fixture_expect(problems_of(fixture->state, NULL), "34 removed;");

    fixture_open(fixture);
    store_prune(fixture->state, (struct store_limits){.runs = 9, .bytes = 9 << 20});
    assert_true(size_of(first) < 0 && size_of(third) < 0);
}

static void the_launcher_ends_a_dead_brokers_chain(void **state)
{
    struct fixture *fixture = *state;
    fixture->options.copy_path = fixture->copy_path;
    fixture_open(fixture);
    pid_t broker = fork();
    if (broker == 0) {
        write_mebibytes(fixture, 10);
        _exit(0);
    }
    assert_int_equal(waitpid(broker, NULL, 0), broker);
    free(fixture_finish(fixture));
    record_free(scope_take(&fixture->record));
    fixture_expect(problems_of(fixture->state, NULL), "");
    fixture_expect(problems_of(NULL, fixture->copy_path), "");
}

static void a_writer_does_not_cover_up_a_removal(void **state)
{
    struct fixture *fixture = *state;
    fixture->options.copy_path = fixture->copy_path;
    for (int refilled = 0; refilled < 2; refilled++) {
        (void)unlink(fixture->copy_path);
        fixture_open(fixture);
        struct record *victim = fixture->record;
        off_t before = size_of(fixture->copy_path);
        fixture_deny_write(fixture, "/hidden");
        assert_int_equal(truncate(fixture->copy_path, before), 0);
        fixture->record = NULL;
        if (refilled)
            free(four_lines(fixture));
        free(record_finish(victim, &(struct record_ending){0}));
        record_free(victim);
        fixture_expect(problems_of(NULL, fixture->copy_path),
                       refilled ? "6 removed;" : "2 removed;");
    }
}

static void a_lock_that_is_never_released_loses_no_line(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FD int holder = open(fixture->copy_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(flock(holder, LOCK_SH), 0);
    struct sink sink = {.fd = open(fixture->copy_path, O_WRONLY | O_APPEND | O_CLOEXEC),
                        .patience_ms = 10};
    sink_chain(&sink, open(fixture->copy_path, O_RDONLY | O_CLOEXEC));
    for (int i = 0; i < 3; i++) {
        sink_add(&sink, &(struct buffer){.bytes = "{\"a\":1}\n", .length = 8});
        sink_flush(&sink);
    }
    assert_in_range(sink.tail.waited_us, 10000, 12000);
    sink_close(&sink);
    assert_int_equal(size_of(fixture->copy_path), 3 * (8 + CHAIN_SEAL_BYTES));
    fixture_expect(problems_of(NULL, fixture->copy_path), "");
}

static void a_reader_of_the_file_cannot_keep_runs_from_taking_turns(void **state)
{
    struct fixture *fixture = *state;
    AUTO_FD int holder = open(fixture->copy_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    AUTO_FREE char *directory = path_parent(fixture->copy_path);
    AUTO_FD int other = open(directory, O_RDONLY | O_CLOEXEC);
    AUTO_FD int file = open(fixture->copy_path, O_RDONLY | O_CLOEXEC);
    AUTO_FD int turn = open(directory, O_RDONLY | O_CLOEXEC);
    struct tail tail = {.fd = file, .turn = turn};
    /* Letting go now and then does not earn the reader a fresh wait. */
    for (int i = 0; i < 3; i++) {
        assert_int_equal(flock(holder, LOCK_SH), 0);
        tail_lock(&tail, 10);
        assert_int_equal(flock(other, LOCK_EX | LOCK_NB), -1);
        tail_unlock(&tail);
        assert_int_equal(flock(holder, LOCK_UN), 0);
        tail_lock(&tail, 10);
        tail_unlock(&tail);
        assert_in_range(tail.waited_us, 9000, 11000);
    }
    assert_int_equal(flock(other, LOCK_EX | LOCK_NB), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(any_changed_byte_is_found_on_its_line),
        FIXTURE_TEST(any_cut_is_found),
        FIXTURE_TEST(a_reader_of_the_file_cannot_keep_runs_from_taking_turns),
        FIXTURE_TEST(moved_lines_are_named),
        FIXTURE_TEST(a_failed_write_never_breaks_the_chain),
        FIXTURE_TEST(the_chain_goes_on_through_rotation),
        FIXTURE_TEST(the_launcher_ends_a_dead_brokers_chain),
        FIXTURE_TEST(a_writer_does_not_cover_up_a_removal),
        FIXTURE_TEST(a_lock_that_is_never_released_loses_no_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
