/* Reading git's configuration format. */
#include "test-harness/unit/policy_fixture.h"

#include <string.h>
#include <sys/stat.h>

#include "broker/policy/git_config.h"
#include "common/scope.h"

static void note(void *context, const char *key, const char *value)
{
    char **seen = context;
    scope_replace(seen, memory_format("%s%s=<%s>", *seen, key, value));
}

static char *settings_in(struct world *world, const char *text)
{
    char *seen = memory_copy("");
    world_file(world, "config", text);
    assert_int_equal(git_config_read(world_path(world, "config"), note, &seen), 0);
    return seen;
}

static void settings_read_as_git_reads_them(void **state)
{
    struct world *world = *state;
    const char *const cases[][2] = {
        {"", ""},
        {"[core]\n\thooksPath = a\n", "core.hookspath=<a>"},
        {"[CORE]\nHOOKSPATH=Mixed", "core.hookspath=<Mixed>"},
        {"[a] b = c\n[d]e=f\ng=h", "a.b=<c>d.e=<f>d.g=<h>"},
        {"\xef\xbb\xbf[a]\r\nb = c\r\nd = e\r\n", "a.b=<c>a.d=<e>"},
        {"# [x]\n[a] ; y=z\n;b=c\nd=e # f\ng=h;i", "a.d=<e>a.g=<h>"},
        {"[a]\nb = \" c # d \" \n", "a.b=< c # d >"},
        {"[a]\nb = c  d\"e\"f \t\n", "a.b=<c  def>"},
        {"[a]\nb = \\\"\\\\\\t\\n\n", "a.b=<\"\\\t\n>"},
        {"[a]\nb = c\\\nd\ne = f\\\r\ng", "a.b=<cd>a.e=<fg>"},
        {"[a]\n# comment\\\nb = c", "a.b=<c>"},
        {"[a]\nflag\nb =\nc = d", "a.b=<>a.c=<d>"},
        {"[includeIf \"gitdir:~/[a]\\\"]/\"] path = b", "includeif.path=<b>"},
        {"[a]\nb = c\\bd", "a.b=<c\bd>"},
        {"[a]\nb = \"\" c", "a.b=<c>"},
        {"[a]\nb = \\\n\tc", "a.b=<c>"},
    };
    unsigned wrong = 0;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_FREE char *seen = settings_in(world, cases[i][0]);
        if (strcmp(seen, cases[i][1]) != 0) {
            print_error("expected %s, read %s\n", cases[i][1], seen);
            wrong++;
        }
    }
    assert_int_equal(wrong, 0);
}

static void garbage_does_not_spoil_what_came_before(void **state)
{
    struct world *world = *state;
    static const char alphabet[] = "[]\"\\=#; \t\r\na.\xff";
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        char text[40] = "[a]\nb=c\n";
        for (size_t i = strlen(text), end = i + rand_r(&seed) % 30; i < end; i++)
            text[i] = alphabet[rand_r(&seed) % (sizeof alphabet - 1)];
        AUTO_FREE char *seen = settings_in(world, text);
        assert_int_equal(strncmp(seen, "a.b=<c>", 7), 0);
    }
}

static void only_small_regular_files_are_read(void **state)
{
    struct world *world = *state;
    assert_int_equal(mkfifo(world_path(world, "fifo"), 0600), 0);
    const char *const others[] = {"missing", "work", "fifo"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(git_config_read(world_path(world, others[i]), note, NULL), ENOENT);

    world_file(world, "pointer", "gitdir: a b\r\n");
    AUTO_FREE char *text = git_config_slurp(world_path(world, "pointer"));
    assert_string_equal(text, "gitdir: a b");
    assert_int_equal(truncate(world_path(world, "pointer"), 64 << 20), 0);
    assert_int_equal(git_config_read(world_path(world, "pointer"), note, NULL), EFBIG);
    assert_int_equal(git_config_read("/proc/self/mem", note, NULL), EIO);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORLD_TEST(settings_read_as_git_reads_them),
        WORLD_TEST(garbage_does_not_spoil_what_came_before),
        WORLD_TEST(only_small_regular_files_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
