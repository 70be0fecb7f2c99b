/* What is remembered to save time must give the answers that working them out would. */
#include <string.h>

#include "broker/policy/tree.h"
#include "broker/record/line.h"
#include "common/path.h"
#include "common/polling.h"
#include "test-harness/unit/support.h"

static const char *rule_for(const struct tree *tree, const char *path, enum path_kind kind,
                            const struct tree_exemption *exemption)
{
    struct path_match match;
    tree_match(tree, path, exemption, &match);
    return match.rule[kind] ? match.rule[kind] : "none";
}

static void a_match_follows_its_tree(void **state)
{
    (void)state;
    struct tree *tree = tree_new();
    assert_string_equal(rule_for(tree, "/a/b", PATH_DENY_READ, NULL), "none");
    tree_insert(tree, PATH_DENY_READ, "/a", "", "wide");
    assert_string_equal(rule_for(tree, "/a/b", PATH_DENY_READ, NULL), "wide");
    tree_insert(tree, PATH_DENY_READ, "/a/b", "", "narrow");
    assert_string_equal(rule_for(tree, "/a/b", PATH_DENY_READ, NULL), "narrow");
    assert_string_equal(rule_for(tree, "/a/b~", PATH_SCRATCH, NULL), "none");
    tree_insert_saved(tree, "/a/b", "saved");
    assert_string_equal(rule_for(tree, "/a/b~", PATH_SCRATCH, NULL), "saved");
    tree_free(tree);

    tree = tree_new();
    tree_insert(tree, PATH_DENY_READ, "/c", "", "other");
    assert_string_equal(rule_for(tree, "/a/b~", PATH_DENY_READ, NULL), "none");
    tree_free(tree);
}

static bool says(const void *answer, enum path_kind kind, const char *path, size_t length)
{
    (void)kind;
    (void)path;
    (void)length;
    return *(const bool *)answer;
}

static void an_exemption_is_asked_each_time(void **state)
{
    (void)state;
    bool exempts = true;
    const struct tree_exemption exemption = {says, &exempts};
    struct tree *tree = tree_new();
    tree_insert(tree, PATH_TOOL_CONFIG, "/", "**/.vscode", "obeyed");
    assert_string_equal(rule_for(tree, "/w/.vscode/x", PATH_TOOL_CONFIG, NULL), "obeyed");
    assert_string_equal(rule_for(tree, "/w/.vscode/x", PATH_TOOL_CONFIG, &exemption), "none");
    exempts = false;
    assert_string_equal(rule_for(tree, "/w/.vscode/x", PATH_TOOL_CONFIG, &exemption), "obeyed");
    tree_free(tree);
}

static void a_time_is_spelt_afresh(void **state)
{
    (void)state;
    assert_string_equal(line_time_of((struct timespec){0, 999999999}).text,
                        "1970-01-01T00:00:00.999999Z");
    assert_string_equal(line_time_of((struct timespec){0, 7000}).text,
                        "1970-01-01T00:00:00.000007Z");
    assert_string_equal(line_time_of((struct timespec){86461, 0}).text,
                        "1970-01-02T00:01:01.000000Z");
}

static void the_last_name_is_found_from_the_end(void **state)
{
    static const char *const paths[] = {"", "/", "//", "a", "a/", "/a", "a//bc//", "/a/.."};
    (void)state;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct component wanted = {strchr(paths[i], '\0'), 0};
        struct component name;
        for (const char *cursor = paths[i]; path_next(&cursor, &name);)
            wanted = name;
        assert_ptr_equal(path_last_component(paths[i]).text, wanted.text);
        assert_int_equal(path_last_component(paths[i]).length, wanted.length);
    }
}

static uint64_t stride_ns;

static uint64_t stride(void)
{
    static uint64_t now;
    return now += stride_ns;
}

static bool never(const void *where)
{
    (void)where;
    return false;
}

static unsigned waits_without(struct polling *polling)
{
    unsigned count = 0;
    polling_wait(polling, never, NULL, stride);
    for (; !polling_is_due(polling); count++)
        polling_wait(polling, never, NULL, stride);
    return count;
}

static void polling_rests_when_it_does_not_pay(void **state)
{
    static const unsigned rests[] = {0, 1, 3, 7, 15, 31, 63, 127, 255, 255};
    (void)state;
    struct polling polling = {0};
    stride_ns = POLLING_NS / 4;
    for (size_t i = 0; i < COUNT_OF(rests); i++)
        assert_int_equal(waits_without(&polling), rests[i]);
    stride_ns = (uint64_t)POLLING_NS * 10;
    assert_int_equal(waits_without(&(struct polling){0}), 255);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_match_follows_its_tree),
        cmocka_unit_test(an_exemption_is_asked_each_time),
        cmocka_unit_test(a_time_is_spelt_afresh),
        cmocka_unit_test(the_last_name_is_found_from_the_end),
        cmocka_unit_test(polling_rests_when_it_does_not_pay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
