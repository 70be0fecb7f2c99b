/* Patterns for one path component. */
#include "broker/policy/glob.h"

#include <fnmatch.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/memory.h"

static struct component whole(const char *text)
{
    return (struct component){text, strlen(text)};
}

static void fill(char *text, size_t size, const char *alphabet, unsigned *seed)
{
    size_t length = 1 + rand_r(seed) % (size - 1);
    for (size_t i = 0; i < length; i++)
        text[i] = alphabet[rand_r(seed) % strlen(alphabet)];
    text[length] = '\0';
}

static void random_patterns_agree_with_fnmatch(void **state)
{
    (void)state;
    unsigned seed = 1;
    unsigned matches = 0;
    for (int round = 0; round < 400000; round++) {
        char pattern[9];
        char name[5];
        fill(pattern, sizeof pattern, "aabc***?[[]]!-\\", &seed);
        fill(name, sizeof name, "aaabbc.-]![\\", &seed);
        if (!glob_is_valid(whole(pattern)) || strcmp(pattern, name) == 0)
            continue;
#ifndef __GLIBC__
        if (strchr(pattern, '-')) /* musl reads backward and adjoining ranges differently */
            continue;
#endif
        bool expected = fnmatch(pattern, name, FNM_NOESCAPE) == 0;
        if (glob_matches(whole(pattern), whole(name)) != expected)
            fail_msg("fnmatch says %d for %s against %s", expected, pattern, name);
        matches += expected;
    }
    assert_true(matches > 10000);
}

static void characters_are_utf8(void **state)
{
    (void)state;
    const struct {
        const char *pattern;
        const char *name;
        bool matches;
    } cases[] = {
        {"?", "é", true},         {"??", "é", false},          {"???", "é日🙂", true},
        {"*??", "日", false},     {"[éè]", "è", true},         {"[éè]", "ê", false},
        {"[!é]", "è", true},      {"[^é]", "é", false},        {"[α-ω]", "λ", true},
        {"[α-ω]", "Λ", false},    {"[a-日]", "é", true},       {"[a-é]", "日", false},
        {"*本", "日本", true},    {"É*", "é", false},          {"?", "\xff", true},
        {"??", "\xe6\x97", true}, {"?.pem", "\xc3.pem", true}, {"*.pem", "\xf0.pem", true},
        {"*\xa9", "é", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (glob_matches(whole(cases[i].pattern), whole(cases[i].name)) != cases[i].matches)
            fail_msg("wrong answer for %s against %s", cases[i].pattern, cases[i].name);
}

static void pattern_matches_its_own_spelling(void **state)
{
    (void)state;
    assert_true(glob_matches(whole("[id]"), whole("[id]")));
    assert_true(glob_matches(whole("[id]"), whole("d")));
    assert_true(glob_matches(whole("[*]"), whole("*")));
    assert_false(glob_matches(whole("[*]"), whole("a")));
}

static void component_ends_at_its_length(void **state)
{
    (void)state;
    assert_true(glob_matches((struct component){"a*/b", 2}, (struct component){"ax/c", 2}));
    assert_false(glob_is_pattern((struct component){"a/*", 1}));
    assert_true(glob_is_pattern((struct component){"a?/b", 2}));
    assert_false(glob_is_valid((struct component){"[a/]", 2}));
}

static void brackets_must_close(void **state)
{
    (void)state;
    const char *const valid[] = {"a]", "[]]", "[[]", "[!]]", "[a-]", "[a][b]"};
    const char *const invalid[] = {"[", "[]", "[!]", "[a-", "[a][", "[[:digit:]]"};
    for (size_t i = 0; i < COUNT_OF(valid); i++)
        assert_true(glob_is_valid(whole(valid[i])));
    for (size_t i = 0; i < COUNT_OF(invalid); i++)
        assert_false(glob_is_valid(whole(invalid[i])));
}

static void many_stars_do_not_take_exponential_time(void **state)
{
    (void)state;
    char pattern[202] = "";
    char name[256] = "";
    for (size_t i = 0; i < 200; i++)
        pattern[i] = i % 2 ? 'a' : '*';
    memset(name, 'a', sizeof name - 1);
    assert_true(glob_matches(whole(pattern), whole(name)));
    pattern[200] = 'b';
    assert_false(glob_matches(whole(pattern), whole(name)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_patterns_agree_with_fnmatch),
        cmocka_unit_test(characters_are_utf8),
        cmocka_unit_test(pattern_matches_its_own_spelling),
        cmocka_unit_test(component_ends_at_its_length),
        cmocka_unit_test(brackets_must_close),
        cmocka_unit_test(many_stars_do_not_take_exponential_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
