/* Times given to `postern log`, and the trace context that lines carry. */
#include "test-harness/unit/record_fixture.h"

#include "broker/record/filter.h"

#define TRACE "0af7651916cd43dd8448eb211c80319d"
#define SPAN "b7ad6b7169203332"

static void times_are_brought_to_utc(void **state)
{
    (void)state;
    static const char *const times[][2] = {
        {"2026-03-14", "2026-03-14T00:00:00.000000Z"},
        {"2028-02-29 09:26", "2028-02-29T09:26:00.000000Z"},
        {"2026-03-14T09:26Z", "2026-03-14T09:26:00.000000Z"},
        {"2026-03-14T09:26:53.5", "2026-03-14T09:26:53.500000Z"},
        {"2026-03-14T09:26:53.589793238Z", "2026-03-14T09:26:53.589793Z"},
        {"2026-03-14T01:00:00+05:30", "2026-03-13T19:30:00.000000Z"},
        {"2026-12-31T23:00:00-02:00", "2027-01-01T01:00:00.000000Z"},
    };
    static const char *const bad[] = {"",
                                      "2026",
                                      "2026-02-30",
                                      "2026-03-14T",
                                      "2026-03-14T25:00",
                                      "2026-03-14T09:26:",
                                      "2026-03-14T09:26 soon",
                                      "2026-03-14x"};
    struct line_time time;
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        assert_true(filter_time_parse(times[i][0], &time));
        assert_string_equal(time.text, times[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(filter_time_parse(bad[i], &time));
    assert_string_equal(filter_time_ago(10000000000000).text, "1970-01-01T00:00:00.000000Z");
}

static void only_a_valid_traceparent_is_taken(void **state)
{
    (void)state;
    static const char *const good[] = {"00-" TRACE "-" SPAN "-01", "01-" TRACE "-" SPAN "-00-more"};
    static const char *const bad[] = {
        NULL,
        "",
        "00-" TRACE,
        "00-" TRACE "-" SPAN,
        "00-" TRACE "-" SPAN "-",
        "00-" TRACE "-" SPAN "-01-more",
        "01-" TRACE "-" SPAN "-01x",
        "ff-" TRACE "-" SPAN "-01",
        "00-" TRACE "0-" SPAN "-01",
        "00-" TRACE "-B7AD6B7169203332-01",
        "00-" TRACE "-0000000000000000-01",
        "00-00000000000000000000000000000000-" SPAN "-01",
    };
    for (size_t i = 0; i < COUNT_OF(good); i++) {
        struct line_source source = {0};
        line_source_trace(&source, good[i]);
        assert_string_equal(source.trace_id, TRACE);
        assert_string_equal(source.span_id, SPAN);
    }
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct line_source source = {0};
        line_source_trace(&source, bad[i]);
        assert_string_equal(source.trace_id, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_brought_to_utc),
        cmocka_unit_test(only_a_valid_traceparent_is_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
