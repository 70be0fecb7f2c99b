/* The broker's end of a trace's ring, given whatever a process could have put there. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>

#include "broker/trace/parts.h"
#include "common/clock.h"
#include "common/scope.h"

static int set_up(void **state)
{
    *state = memory_new(sizeof(struct lanes));
    return !lanes_init(*state);
}

static int tear_down(void **state)
{
    AUTO_FREE struct lanes *lanes = *state;
    for (size_t i = 0; i < RING_LANES; i++)
        free(lanes->copies[i].bytes);
    close(lanes->fd);
    return munmap(lanes->ring, sizeof *lanes->ring);
}

/* A record that says it has `said` bytes, and takes `size`. */
static void publish(struct ring *ring, size_t lane, uint64_t stamp, uint32_t said, uint32_t size)
{
    struct ring_record record = {.size = said, .stamp = stamp};
    memcpy(ring->bytes[lane] + ring->lanes[lane].written % RING_LANE_SIZE, &record, sizeof record);
    ring->lanes[lane].written += size;
}

static uint64_t next_stamp(struct lanes *lanes, uint64_t until)
{
    const struct ring_record *record = lanes_next(lanes, until);
    return record ? record->stamp : 0;
}

static void lanes_are_merged_by_stamp(void **state)
{
    struct lanes *lanes = *state;
    static const size_t lane_of[] = {0, 5, 5, RING_LANES - 1, 0};
    for (size_t i = 0; i < COUNT_OF(lane_of); i++)
        publish(lanes->ring, lane_of[i], i + 1, 64, 64);
    lanes_copy(lanes, 4);
    assert_int_equal(next_stamp(lanes, 2), 1);
    assert_int_equal(next_stamp(lanes, 2), 2);
    assert_int_equal(next_stamp(lanes, 2), 0);
    assert_int_equal(next_stamp(lanes, UINT64_MAX), 3);
    assert_int_equal(next_stamp(lanes, UINT64_MAX), 4);
    assert_int_equal(next_stamp(lanes, UINT64_MAX), 0);
    lanes_copy(lanes, 5);
    assert_int_equal(next_stamp(lanes, UINT64_MAX), 5);
    assert_false(lanes->damaged);
}

static void counts_wrap(void **state)
{
    struct lanes *lanes = *state;
    lanes->copies[0].taken = UINT32_MAX - 7;
    lanes->ring->lanes[0].written = UINT32_MAX - 7;
    publish(lanes->ring, 0, 1, RING_RECORD_MAX, RING_RECORD_MAX);
    publish(lanes->ring, 0, 2, 64, 64);
    lanes_copy(lanes, 2);
    assert_int_equal(next_stamp(lanes, 2), 1);
    assert_int_equal(next_stamp(lanes, 2), 2);
    assert_int_equal(lanes->ring->lanes[0].taken, RING_RECORD_MAX + 64 - 8);
    assert_false(lanes->damaged);
}

static void a_stamp_in_the_future_holds_up_nothing(void **state)
{
    struct lanes *lanes = *state;
    publish(lanes->ring, 0, UINT64_MAX, 64, 64);
    lanes_copy(lanes, clock_ns());
    assert_int_equal(next_stamp(lanes, UINT64_MAX), UINT64_MAX);
}

static void a_lane_that_makes_no_sense_is_skipped(void **state)
{
    struct lanes *lanes = *state;
    static const uint32_t sizes[][2] = {{0, 64},
                                        {8, 64},
                                        {60, 64},
                                        {72, 64},
                                        {RING_RECORD_MAX + 8, RING_RECORD_MAX + 8},
                                        {64, 1U << 30},
                                        {64, UINT32_MAX - 7}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        lanes->damaged = false;
        publish(lanes->ring, 0, 1, sizes[i][0], sizes[i][1]);
        publish(lanes->ring, 1, 2, 64, 64);
        lanes_copy(lanes, 9);
        assert_true(lanes->damaged);
        assert_int_equal(next_stamp(lanes, 9), 2);
        assert_int_equal(next_stamp(lanes, 9), 0);
        publish(lanes->ring, 0, 3, 64, 64);
        lanes_copy(lanes, 9);
        assert_int_equal(next_stamp(lanes, 9), 3);
    }
}

static void only_a_dead_holders_lanes_are_freed(void **state)
{
    struct lanes *lanes = *state;
    lanes->ring->lanes[0].holder = 7;
    lanes->ring->lanes[1].holder = 8;
    lanes_forget(lanes, 7);
    assert_int_equal(lanes->ring->lanes[0].holder, 0);
    assert_int_equal(lanes->ring->lanes[1].holder, 8);
}

struct sample {
    struct ring_record head;
    struct ring_value result;
    struct ring_value value;
    char texts[8];
};

static const struct sample sample = {
    {.size = sizeof sample, .kind = RING_CALL, .count = 1},
    {.type = REPORT_SIGNED, .bits = 5},
    {.type = REPORT_STRING, .size = 4},
    "fn\0text",
};

/* From a copy of its exact size, so that ASan sees a read past the end. */
static bool decodes(const struct sample *from)
{
    AUTO_FREE struct ring_record *record = memory_new(from->head.size);
    struct decoded decoded;
    memcpy(record, from, from->head.size);
    bool sound = decode_record(record, NULL, &decoded);
    free(decoded.path);
    return sound;
}

static void a_call_is_decoded(void **state)
{
    (void)state;
    struct decoded decoded;
    assert_true(decode_record(&sample.head, NULL, &decoded));
    assert_string_equal(decoded.event.target, "fn");
    assert_int_equal(decoded.event.result.integer, 5);
    assert_int_equal(decoded.event.value_count, 1);
    assert_string_equal(decoded.event.values[0].text, "text");
}

static void a_malformed_record_is_refused(void **state)
{
    (void)state;
    struct sample bad[9];
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        bad[i] = sample;
    bad[0].head.count = 2;
    bad[1].head.count = UINT16_MAX;
    bad[2].head.kind = RING_EXIT + 1;
    bad[3].value.size = 3;
    bad[4].value.size = UINT32_MAX;
    bad[5].result.type = REPORT_TYPES;
    memset(bad[6].texts, 'x', sizeof bad[6].texts);
    bad[7].head = (struct ring_record){.size = sizeof sample.head, .kind = RING_READ};
    bad[8].head = (struct ring_record){.size = sizeof sample, .kind = RING_READ, .number = -1};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(decodes(&bad[i]));
    for (struct sample cut = sample; cut.head.size-- > sizeof cut.head;)
        assert_false(decodes(&cut));
}

static void a_string_that_was_cut_inside_a_secret_loses_that_part(void **state)
{
    (void)state;
    static struct scrubber scrubber;
    struct policy *policy = policy_new("/");
    scrubber_init(&scrubber, policy, mask_new(&(struct secret){"KEY", "0123456789abcdef", 16}, 1));
    policy_free(policy);
    struct report_value values[] = {
        {.type = REPORT_STRING, .text = "key 012345678", .cut = true},
        {.type = REPORT_STRING, .text = "a 0123456789abcdef b"},
    };
    struct trace_event event = {
        .kind = TRACE_CALL, .target = "f", .values = values, .value_count = 2, .result = values[1]};
    scrub_event(&scrubber, &event);
    assert_string_equal(event.values[0].text, "key ");
    assert_string_equal(event.values[1].text, "a [secret:KEY] b");
    assert_string_equal(event.result.text, "a [secret:KEY] b");
}

#define WITH_RING(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_RING(lanes_are_merged_by_stamp),
        WITH_RING(counts_wrap),
        WITH_RING(a_stamp_in_the_future_holds_up_nothing),
        WITH_RING(a_lane_that_makes_no_sense_is_skipped),
        WITH_RING(only_a_dead_holders_lanes_are_freed),
        cmocka_unit_test(a_call_is_decoded),
        cmocka_unit_test(a_malformed_record_is_refused),
        cmocka_unit_test(a_string_that_was_cut_inside_a_secret_loses_that_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
